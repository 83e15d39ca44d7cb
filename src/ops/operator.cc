#include "ops/operator.h"

#include <algorithm>

#include "core/fail.h"

namespace feedline {
namespace {

std::vector<Declaration>& registry() {
  static std::vector<Declaration> all;
  return all;
}

const Declaration& find_declaration(std::string_view name) {
  std::vector<std::string_view> known;
  for (const Declaration& declaration : registry()) {
    if (declaration.name == name) return declaration;
    known.push_back(declaration.name);
  }
  fail<ConfigError>("there is no operator \"{}\"; {}", name, suggest(name, known));
}

}  // namespace

bool Operator::is_pure() const {
  return std::ranges::all_of(children(), &Operator::is_pure, &Op::implementation);
}

Value Operator::spec() const {
  Dict spec = args_.values().as_dict();
  spec.emplace(spec.begin(), "op", name());
  return spec;
}

std::string Operator::describe() const {
  std::string arguments;
  for (const auto& [key, value] : args_.values().as_dict()) {
    if (value.is_null()) continue;
    arguments +=
        fmt::format("{}{}={}", arguments.empty() ? "" : ", ", key, describe_argument(key, value));
  }
  return fmt::format("{}({})", name(), arguments);
}

LazyField& Operator::field(LazySample& sample, std::string_view name) const {
  if (LazyField* lazy = sample.find(name)) return *lazy;
  fail<ConfigError>("{}: there is no field \"{}\"; set field= to one of {}", this->name(), name,
                    sample.names());
}

Registration::Registration(Declaration declaration) {
  const auto place = std::ranges::lower_bound(registry(), declaration.name, {}, &Declaration::name);
  registry().insert(place, std::move(declaration));
}

const std::vector<Declaration>& declarations() { return registry(); }

Parameter field_parameter() {
  return {"field", "str | Sequence[str] | None", Value(),
          "The names of the fields to work on. By default, all that the operator applies to.",
          true};
}

std::vector<std::string> read_field_names(const Args& args) {
  if (!args.has("field")) return {};
  std::vector<std::string> names = args.texts("field");
  std::ranges::sort(names);
  if (names.empty() || std::ranges::adjacent_find(names) != names.end()) {
    args.reject("field", "a name, a list of different names, or None for all that suit");
  }
  return names;
}

Args complete_arguments(std::string_view owner, std::span<const Parameter> parameters, Dict given) {
  const Args args(std::string(owner), std::move(given));
  std::vector<std::string_view> names;
  names.reserve(parameters.size());
  for (const Parameter& parameter : parameters) names.push_back(parameter.name);
  args.allow(names);

  Dict all;
  for (const Parameter& parameter : parameters) {
    if (const Value* value = args.values().find(parameter.name)) {
      all.emplace_back(parameter.name, *value);
    } else if (parameter.default_value) {
      all.emplace_back(parameter.name, *parameter.default_value);
    } else {
      fail<ConfigError>("{}: the argument {} is missing. {}", owner, parameter.name, parameter.doc);
    }
  }
  return {std::string(owner), std::move(all)};
}

std::shared_ptr<const Operator> make_operator(std::string_view name, Dict arguments,
                                              std::span<const Op> steps) {
  const Declaration& declaration = find_declaration(name);
  return declaration.create(complete_arguments(name, declaration.parameters, std::move(arguments)),
                            steps);
}

Op op_from_spec(const Value& spec) {
  if (!spec.is_dict() || spec.find("op") == nullptr || !spec["op"].is_string()) {
    fail<ConfigError>(R"(spec: each of ops must be like {{"op": "Resize", "size": 256}}, got {})",
                      brief(spec));
  }
  Dict arguments = spec.as_dict();
  std::erase_if(arguments, [](const auto& entry) { return entry.first == "op"; });
  return Op(spec["op"].as_string(), std::move(arguments));
}

Op::Op(std::string_view name, Dict arguments)
    : operator_(make_operator(name, std::move(arguments))) {}

Value Op::spec() const { return operator_->spec(); }

}  // namespace feedline
