#include "ops/prefix.h"

#include <algorithm>

#include "ops/branches/on.h"

namespace feedline {
namespace {

Op with_place_of(const On& on, const std::vector<Op>& ops) {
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
      rest.push_back(with_place_of(*on, inner));
    }
  }
  return rest;
}

std::vector<Op> take(const std::vector<Op>& ops, size_t& count) {
  std::vector<Op> first;
  for (auto op = ops.begin(); op != ops.end() && count > 0; ++op) {
    const On* on = as_on(*op);
    if (on == nullptr) --count;
    first.push_back(on == nullptr ? *op : with_place_of(*on, take(on->ops(), count)));
  }
  return first;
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

}  // namespace feedline
