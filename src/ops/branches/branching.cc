#include "ops/branches/branching.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"

namespace feedline {
namespace {

bool is_spec(const Value& value) {
  return value.is_dict() && value.find("op") != nullptr && value["op"].is_string();
}

}  // namespace

Value add_step_references(const std::vector<Op>& ops, std::vector<Op>& steps) {
  List numbers;
  for (const Op& op : ops) {
    numbers.emplace_back(steps.size());
    steps.push_back(op);
  }
  return numbers;
}

Op BranchingOperator::read_step(const Value& step) const {
  if (is_spec(step)) return op_from_spec(step);
  if (!step.is_int() || step.as_int() < 0 || step.as_int() >= std::ssize(steps_)) {
    fail<ConfigError>("{}: {} must hold operators or lists of them, and no deeper ones", name(),
                      argument_);
  }
  return steps_[step.as_int()];
}

std::vector<Op> BranchingOperator::read_steps(const Value& part) const {
  if (!part.is_list()) return {read_step(part)};
  std::vector<Op> ops;
  for (const Value& step : part.as_list()) ops.push_back(read_step(step));
  return ops;
}

std::vector<Op> BranchingOperator::read_branch(const Value& part) {
  std::vector<Op> ops = read_steps(part);
  for (const Op& op : ops) {
    if (op.implementation().name() == "On") {
      fail<ConfigError>(
          "{0}: it cannot hold On; put On before or after it, or around {0} where the place runs "
          "that",
          name());
    }
    in_branches_.push_back(op);
  }
  return ops;
}

const Operator& BranchingOperator::most_demanding() const {
  const Operator* most = this;
  for (const Op& op : in_branches_) {
    const Operator& other = op.implementation().most_demanding();
    if (other.requirement() > most->requirement()) most = &other;
  }
  return *most;
}

Value BranchingOperator::spec() const {
  Dict spec = Operator::spec().as_dict();
  Value& nested = std::ranges::find(spec, argument_, &Dict::value_type::first)->second;
  nested = with_specs(nested);
  return spec;
}

Value BranchingOperator::with_specs(const Value& part) const {
  if (part.is_int() || is_spec(part)) return read_step(part).spec();
  if (part.is_list()) {
    List items;
    for (const Value& item : part.as_list()) items.push_back(with_specs(item));
    return items;
  }
  Dict entries;
  for (const auto& [key, item] : part.as_dict()) entries.emplace_back(key, with_specs(item));
  return entries;
}

std::string BranchingOperator::describe_argument(const std::string& key, const Value& value) const {
  if (key != argument_) return literal(value);
  if (value.is_int() || is_spec(value)) return read_step(value).implementation().describe();
  std::vector<std::string> parts;
  if (value.is_list()) {
    for (const Value& item : value.as_list()) parts.push_back(describe_argument(key, item));
    return fmt::format("[{}]", fmt::join(parts, ", "));
  }
  for (const auto& [name, item] : value.as_dict()) {
    parts.push_back(fmt::format("\"{}\": {}", name, describe_argument(key, item)));
  }
  return fmt::format("{{{}}}", fmt::join(parts, ", "));
}

}  // namespace feedline
