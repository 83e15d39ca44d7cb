#include "ops/step_identity.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace feedline {
namespace {

bool is_a(const Value& identity, std::string_view name) {
  return identity["op"].as_string() == name;
}

std::string argument_of(const Value& identity, std::string_view name) {
  const Value* value = identity.find(name);
  return (value != nullptr ? *value : Value()).to_json();
}

Value with_views(const Value& identity, const Dict& views) {
  Dict entries = identity.as_dict();
  std::ranges::find(entries, "views", &Dict::value_type::first)->second = views;
  return entries;
}

// Sets that were prepared before Maps had versions store "NAME HASH", where the hash is 8
// hexadecimal digits made from Python's bytecode. Only the name can still be compared.
bool has_bytecode_hash(const Value& map) {
  constexpr size_t kDigits = 8;
  if (map.find("fn") == nullptr || map.find("version") != nullptr) return false;
  const std::string& text = map["fn"].as_string();
  return text.size() > kDigits && text.find_last_not_of("0123456789abcdef") == text.rfind(' ') &&
         text.rfind(' ') == text.size() - kDigits - 1;
}

std::string function_name(const Value& map) {
  if (map.find("fn") == nullptr) return "";
  const std::string& text = map["fn"].as_string();
  return has_bytecode_hash(map) ? text.substr(0, text.rfind(' ')) : text;
}

bool has_same(std::string_view argument, const Value& identity, const Value& other) {
  return argument_of(identity, argument) == argument_of(other, argument);
}

bool is_same_map(const Value& map, const Value& other) {
  if (!has_same("field", map, other) || !has_same("rng", map, other)) return false;
  if (has_bytecode_hash(map) != has_bytecode_hash(other)) {
    return function_name(map) == function_name(other);
  }
  return has_same("fn", map, other) && has_same("version", map, other);
}

// Returns the step's spec with all defaults filled in. For Views, it leaves out the nested steps.
std::string canonical(const Value& identity) {
  if (!is_a(identity, "Views")) return op_from_spec(identity).spec().to_json();
  Dict views = identity["views"].as_dict();
  for (auto& [name, steps] : views) steps = List();
  return op_from_spec(with_views(identity, views)).spec().to_json();
}

// Returns whether `step` might repeat `done`. All Maps have the same operator name, so they must
// have more than that in common.
bool is_alike(const Value& done, const Value& step) {
  if (!is_a(step, done["op"].as_string())) return false;
  if (!is_a(step, "Map")) return true;
  if (step.find("fn") == nullptr || step.find("rng") != nullptr) return false;
  return has_same("field", done, step) &&
         (has_same("fn", done, step) || step.find("version") != nullptr || has_bytecode_hash(done));
}

template <typename Predicate>
bool holds_map(const Value& identity, Predicate matches) {
  if (!is_a(identity, "Views")) return is_a(identity, "Map") && matches(identity);
  return std::ranges::any_of(identity["views"].as_dict(), [&](const auto& view) {
    return std::ranges::any_of(view.second.as_list(),
                               [&](const Value& step) { return holds_map(step, matches); });
  });
}

std::string describe_views(const Value& identity) {
  std::vector<std::string> views;
  for (const auto& [name, steps] : identity["views"].as_dict()) {
    std::vector<std::string> calls;
    for (const Value& step : steps.as_list()) calls.push_back(describe_step(step));
    views.push_back(fmt::format("\"{}\": [{}]", name, fmt::join(calls, ", ")));
  }
  return fmt::format("{{{}}}", fmt::join(views, ", "));
}

}  // namespace

Value identity_of(const Op& step) {
  if (const auto* holder = dynamic_cast<const StepHolder*>(&step.implementation())) {
    return holder->identity();
  }
  try {
    return step.spec();
  } catch (const ConfigError&) {
    return step.implementation().Operator::spec();  // A Map has no spec, so use its arguments.
  }
}

List identities_of(const std::vector<Op>& steps) {
  List identities;
  for (const Op& step : steps) identities.push_back(identity_of(step));
  return identities;
}

bool holds_function(const Value& identity) {
  return holds_map(identity, [](const Value& /*map*/) { return true; });
}

bool holds_unversioned_function(const Value& identity) {
  return holds_map(identity, [](const Value& map) { return map.find("version") == nullptr; });
}

bool may_repeat(const List& done, const List& steps) {
  return std::ranges::find_first_of(done, steps, is_alike) != done.end();
}

bool is_same_step(const Value& identity, const Value& other) {
  if (!is_a(other, identity["op"].as_string())) return false;
  if (is_a(identity, "Map")) return is_same_map(identity, other);
  if (canonical(identity) != canonical(other)) return false;
  return !is_a(identity, "Views") ||
         std::ranges::all_of(identity["views"].as_dict(), [&](const auto& view) {
           return std::ranges::equal(view.second.as_list(), other["views"][view.first].as_list(),
                                     is_same_step);
         });
}

std::string describe_step(const Value& identity) {
  if (is_a(identity, "Map")) {
    std::string text = "Map(" + function_name(identity);
    for (const std::string_view name : {"field", "rng", "version"}) {
      if (const Value* value = identity.find(name))
        text += fmt::format(", {}={}", name, brief(*value));
    }
    return text + ")";
  }
  const std::string& name = identity["op"].as_string();
  const auto declaration = std::ranges::find(declarations(), name, &Declaration::name);
  if (declaration == declarations().end()) return name;
  std::vector<std::string> arguments;
  for (const Parameter& parameter : declaration->parameters) {
    const Value* value = identity.find(parameter.name);
    const std::optional<Value>& usual = parameter.default_value;
    if (value == nullptr || (usual && usual->to_json() == value->to_json())) continue;
    arguments.push_back(
        fmt::format("{}={}", parameter.name,
                    parameter.name == "views" ? describe_views(identity) : brief(*value)));
  }
  return fmt::format("{}({})", name, fmt::join(arguments, ", "));
}

}  // namespace feedline
