#include "bindings/bind.h"
#include "bindings/gil.h"
#include "ops/branches/ray.h"
#include "pipeline/applied_prefix.h"
#include "prepare/contractor.h"

namespace feedline::python {
namespace {

PrepareOptions read_options(const Args& args) {
  PrepareOptions options;
  options.overwrite = args.boolean("overwrite");
  options.keep_bad_samples = args.choice<bool>("on_error", {{"raise", false}, {"keep", true}});
  options.columns = args.texts("columns");
  if (args.has("threads")) options.threads = args.integer("threads", 1, INT32_MAX);
  return options;
}

bool is_interrupted() {
  try {
    check_interrupt();
    return false;
  } catch (...) {
    return true;
  }
}

/// `pool(first, count, must_stop)` returns None, a node and its reply, or a str that says why it
/// has failed.
Contractor make_contractor(nb::handle pool) {
  const auto make = [pool](int64_t first, int64_t count) -> std::optional<Contractor::Reply> {
    const HoldGil held;
    const nb::object reply = pool(first, count, nb::cpp_function(is_interrupted));
    if (reply.is_none()) return std::nullopt;
    if (nb::isinstance<nb::str>(reply)) throw DeviceError(to_string(reply));
    return Contractor::Reply{to_string(reply[0]), to_array(reply[1], DType::kUint8)};
  };
  return {make, nb::cast<int>(pool.attr("calls"))};
}

SourceHandle prepare_source(const SourceHandle& source, const nb::list& natives,
                            nb::handle settings, nb::handle on_progress, nb::handle on_warning,
                            nb::handle pool) {
  const Args args("prepare", to_value(settings));
  const std::vector<Op> ops = to_ops(natives);
  PrepareOptions options = read_options(args);
  options.on_progress = [on_progress](int64_t stored) {
    const HoldGil held;
    on_progress(stored);
  };
  options.on_warning = [on_warning](const std::string& message) {
    const HoldGil held;
    on_warning(to_python(std::string_view(message)));
  };
  const Contractor contractor = pool.is_none() ? Contractor() : make_contractor(pool);
  return {interruptibly([&] {
    return prepare_with(contractor.make ? &contractor : nullptr, source.source, ops,
                        args.text("path"), options);
  })};
}

}  // namespace

void bind_prepare(nb::module_& module) {
  module.def("prepare", prepare_source, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none());
  module.def("ray_place", [](const nb::list& ops) {
    const std::optional<RayCut> cut = RayCut::find(to_ops(ops));
    return to_python(cut ? cut->place : Value());
  });
  module.def("prepared_steps",
             [](const SourceHandle& source) { return AppliedPrefix(*source.source).size(); });
}

}  // namespace feedline::python
