#include "ops/prefix.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "codecs/audio/codec.h"
#include "ops/branches/on.h"

namespace feedline {
namespace {

Op in_place_of(const On& on, const std::vector<Op>& ops) {
  return Op::on(on.place() ? on.place()->spec() : "cpu", ops);
}

void flatten(const std::vector<Op>& ops, std::vector<Op>& steps) {
  for (const Op& op : ops) {
    const On* on = as_on(op);
    on != nullptr ? flatten(on->ops(), steps) : steps.push_back(op);
  }
}

std::vector<Op> skip(const std::vector<Op>& ops, size_t& count) {
  std::vector<Op> rest;
  for (const Op& op : ops) {
    const On* on = as_on(op);
    if (count == 0) {
      rest.push_back(op);
    } else if (on == nullptr) {
      --count;
    } else if (const std::vector<Op> inner = skip(on->ops(), count); !inner.empty()) {
      rest.push_back(in_place_of(*on, inner));
    }
  }
  return rest;
}

std::vector<Op> take(const std::vector<Op>& ops, size_t& count) {
  std::vector<Op> first;
  for (auto op = ops.begin(); op != ops.end() && count > 0; ++op) {
    const On* on = as_on(*op);
    if (on == nullptr) --count;
    first.push_back(on == nullptr ? *op : in_place_of(*on, take(on->ops(), count)));
  }
  return first;
}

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

// Sets from before Maps had versions store "NAME HASH", with 8 hexadecimal digits of a hash of
// Python's bytecode. Only the name can still be compared.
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

bool shares(std::string_view argument, const Value& identity, const Value& other) {
  return argument_of(identity, argument) == argument_of(other, argument);
}

bool is_same_map(const Value& map, const Value& other) {
  if (!shares("field", map, other) || !shares("rng", map, other)) return false;
  if (has_bytecode_hash(map) != has_bytecode_hash(other)) {
    return function_name(map) == function_name(other);
  }
  return shares("fn", map, other) && shares("version", map, other);
}

// Its spec with all defaults, and for Views without the steps that it holds.
std::string canonical(const Value& identity) {
  if (!is_a(identity, "Views")) return op_from_spec(identity).spec().to_json();
  Dict views = identity["views"].as_dict();
  for (auto& [name, steps] : views) steps = List();
  return op_from_spec(with_views(identity, views)).spec().to_json();
}

// Any two Maps have one operator name, so it takes more to suspect that one repeats the other.
bool is_alike(const Value& done, const Value& step) {
  if (!is_a(step, done["op"].as_string())) return false;
  if (!is_a(step, "Map")) return true;
  if (step.find("fn") == nullptr || step.find("rng") != nullptr) return false;
  return shares("field", done, step) &&
         (shares("fn", done, step) || step.find("version") != nullptr || has_bytecode_hash(done));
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

Prefix::Prefix(const std::vector<Op>& ops, size_t most_steps) {
  const std::vector<Op> all = steps_of(ops);
  const auto end = std::ranges::find_if_not(all, [](const Op& op) {
    return op.implementation().is_deterministic() && op.implementation().scope() == Scope::kSample;
  });
  *this = of_length(all, std::min<size_t>(end - all.begin(), most_steps));
}

Prefix Prefix::of_length(const std::vector<Op>& ops, size_t count) {
  Prefix prefix;
  std::vector<Op>& steps = prefix.steps = steps_of(ops);
  const auto end = steps.begin() + static_cast<ptrdiff_t>(count);
  prefix.is_cropped_later =
      std::ranges::any_of(end, steps.end(), &Operator::crops_audio, &Op::implementation);
  steps.erase(end, steps.end());
  while (count > 0 && steps[count - 1].implementation().is_conversion()) --count;
  prefix.worth_keeping = count;
  return prefix;
}

std::vector<Op> steps_of(const std::vector<Op>& ops) {
  std::vector<Op> steps;
  flatten(ops, steps);
  return steps;
}

std::vector<Op> without_steps(const std::vector<Op>& ops, size_t count) { return skip(ops, count); }

std::vector<Op> first_steps(const std::vector<Op>& ops, size_t count) { return take(ops, count); }

Value identity_of(const Op& step) {
  if (const auto* holder = dynamic_cast<const StepHolder*>(&step.implementation())) {
    return holder->identity();
  }
  try {
    return step.spec();
  } catch (const ConfigError&) {
    return step.implementation().Operator::spec();  // Its arguments, as they are.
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

LazySample mutable_copy(LazySample sample) {
  for (auto& [name, lazy] : sample) {
    if (lazy.has_numbers()) lazy.field.array = lazy.field.array.clone();
  }
  return sample;
}

bool awaits_resampling(const LazySample& sample) {
  return std::ranges::any_of(sample, [](const auto& entry) {
    return entry.second.chain() && entry.second.chain()->awaits_resampling();
  });
}

bool is_lossy_clip(const Field& field) {
  if (field.kind != Kind::kBytes) return false;
  try {
    audio::FileBytes bytes(field);
    return audio::identify(bytes).is_lossy;
  } catch (const DataError&) {
    return false;
  }
}

bool has_lossy_clip(const LazySample& sample) {
  return std::ranges::any_of(sample,
                             [](const auto& entry) { return is_lossy_clip(entry.second.field); });
}

bool has_pending_audio(const LazySample& sample) {
  return std::ranges::any_of(sample, [](const auto& entry) {
    return entry.second.audio_chain() && entry.second.has_work();
  });
}

}  // namespace feedline
