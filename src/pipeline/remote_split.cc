#include "pipeline/remote_split.h"

#include <algorithm>

#include "core/fail.h"
#include "ops/branches/on.h"
#include "ops/prefix.h"

namespace feedline {
namespace {

bool is_remote(const On* on) { return on != nullptr && on->place() && on->place()->is_remote(); }

bool uses_gpu(const Op& op) {
  const On* on = as_on(op);
  return on != nullptr &&
         ((on->place() && on->place()->is_gpu()) || std::ranges::any_of(on->ops(), uses_gpu));
}

void refuse_remote_in(std::span<const Op> ops) {
  for (const Op& op : ops) {
    const On* on = as_on(op);
    if (is_remote(on)) {
      fail<ConfigError>(
          "On: {0}'s workers read the source themselves, so On({0}(), [...]) must come first, and "
          "only once; move the earlier steps into it",
          on->place()->name());
    }
    if (on != nullptr) refuse_remote_in(on->ops());
  }
}

}  // namespace

size_t RemoteSplit::where_smallest(const std::vector<Op>& steps) {
  const auto is_of_samples = [](const Op& op) {
    return op.implementation().scope() == Scope::kSample;
  };
  size_t split = std::ranges::find_if_not(steps, is_of_samples) - steps.begin();
  for (size_t step = split; step-- > 0;) {
    const Operator& op = steps[step].implementation();
    if (op.is_conversion()) {
      split = step;
    } else if (op.name() != "RandomErasing" && op.name() != "Rename" &&
               !op.name().ends_with("Flip")) {
      break;
    }
  }
  return split;
}

std::optional<RemoteSplit> RemoteSplit::find(const std::vector<Op>& ops) {
  const On* on = ops.empty() ? nullptr : as_on(ops.front());
  if (!is_remote(on)) {
    refuse_remote_in(ops);
    return std::nullopt;
  }
  const std::vector<Op> after(ops.begin() + 1, ops.end());
  refuse_remote_in(on->ops());
  refuse_remote_in(after);

  RemoteSplit split{on->place()};
  split.for_trainer = steps_of(on->ops());
  split.steps = where_smallest(split.for_trainer);
  split.for_trainer.insert(split.for_trainer.end(), after.begin(), after.end());
  const std::vector<Op> later = without_steps(steps_of(ops), split.steps);
  split.is_cropped_later = std::ranges::any_of(later, &Operator::crops_audio, &Op::implementation);
  split.for_worker = first_steps(on->ops(), split.steps);
  split.workers_use_gpu = std::ranges::any_of(split.for_worker, uses_gpu);
  split.for_worker.insert(split.for_worker.end(), later.begin(), later.end());
  return split;
}

}  // namespace feedline
