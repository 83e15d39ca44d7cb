#include "bindings/bind.h"
#include "bindings/callbacks.h"
#include "ops/operator.h"

namespace feedline::python {
namespace {

Value describe(const Parameter& parameter) {
  Dict entry{{"name", std::string(parameter.name)},
             {"type", std::string(parameter.python_type)},
             {"doc", std::string(parameter.doc)},
             {"keyword_only", parameter.keyword_only}};
  if (parameter.default_value) entry.emplace_back("default", *parameter.default_value);
  return entry;
}

nb::object describe_all() {
  List all;
  for (const Declaration& declaration : declarations()) {
    List parameters;
    for (const Parameter& parameter : declaration.parameters) {
      parameters.push_back(describe(parameter));
    }
    all.emplace_back(Dict{{"name", std::string(declaration.name)},
                          {"doc", std::string(declaration.doc)},
                          {"oracle", std::string(declaration.oracle)},
                          {"operators_in", std::string(declaration.operators_in)},
                          {"parameters", parameters}});
  }
  return to_python(Value(all));
}

}  // namespace

void bind_operators(nb::module_& module) {
  nb::class_<Op>(module, "Op")
      .def("spec", [](const Op& op) { return to_python(op.spec()); })
      .def("is_deterministic", [](const Op& op) { return op.implementation().is_deterministic(); })
      .def("works_on_batches",
           [](const Op& op) { return op.implementation().scope() != Scope::kSample; });
  module.def("declarations", describe_all);
  module.def("make_op", [](nb::handle name, nb::handle arguments, const nb::list& nested) {
    std::vector<Op> steps;
    for (const nb::handle step : nested) steps.push_back(nb::cast<Op>(step));
    return Op(make_operator(to_string(name), to_value(arguments).as_dict(), steps));
  });
  module.def("check_place", [](nb::handle spec) { place_from_spec(to_value(spec)); });
  module.def("make_map", [](Token token, nb::handle field, nb::handle name, bool rng, bool pure,
                            nb::handle version) {
    return make_map(
        token, to_string(field),
        {.pure = pure, .rng = rng, .version = to_string(version), .name = to_string(name)});
  });
  module.def("make_filter", [](Token token, nb::handle field, nb::handle name, bool pure) {
    return make_filter(token, to_string(field), {.pure = pure, .name = to_string(name)});
  });
}

}  // namespace feedline::python
