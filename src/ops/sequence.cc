#include "ops/sequence.h"

#include <algorithm>

#include "core/fail.h"
#include "core/hash.h"
#include "ops/branches/on.h"

namespace feedline {

Sequence::Sequence(std::vector<Op> ops, uint64_t salt, std::vector<std::string> earlier)
    : ops_(std::move(ops)), salt_(salt), earlier_(std::move(earlier)) {
  add_steps(ops_, nullptr, false);
  const Operator* before = nullptr;
  for (const auto& [step, stream] : steps_) {
    if (before != nullptr && step->scope() < before->scope()) {
      fail<ConfigError>("{}: put it before {}, which works on whole batches", step->name(),
                        before->name());
    }
    if (before == nullptr || step->scope() > before->scope()) before = step;
  }
}

void Sequence::add_steps(const std::vector<Op>& ops, const PlacePtr& place, bool is_placed) {
  for (const Op& op : ops) {
    const Operator& step = op.implementation();
    if (const auto* on = dynamic_cast<const On*>(&step)) {
      add_steps(on->ops(), on->place(), true);
      continue;
    }
    // Keyed by name and occurrence, so that adding a step leaves other steps' draws alone.
    const auto has_same_name = [&](const Step& other) { return other.op->name() == step.name(); };
    const uint64_t occurrence =
        std::ranges::count(earlier_, step.name()) + std::ranges::count_if(steps_, has_same_name);
    if (segments_.empty() || segments_.back().place != place) {
      segments_.push_back({steps_.size(), 0, place, true});
    }
    segments_.back().may_follow &=
        !is_placed && step.most_demanding().requirement() != Requirement::kValues;
    steps_.push_back({&step, hash(step.name(), occurrence)});
    segments_.back().end = steps_.size();
  }
}

void Sequence::apply(LazySample& sample, const Context& outer, size_t begin, size_t end) const {
  for (const Step& step : std::span(steps_).first(end).subspan(begin)) {
    Context context = context_of(step, outer);
    if (outer.current_step != nullptr) {
      outer.current_step->store(step.op, std::memory_order_relaxed);
    }
    step.op->apply(sample, context);
  }
}

void Sequence::apply_to_batch(Batch& batch, const Context& outer) const {
  for (const Step& step : steps_) {
    Context context = context_of(step, outer);
    step.op->apply_to_batch(batch, context);
  }
}

Context Sequence::context_of(const Step& step, const Context& outer) const {
  DrawKey key = outer.key;
  key.stream = step.stream ^ mix_bits(outer.key.stream + salt_);
  Context context(key, outer.backend, outer.assumed_headers);
  context.shapes_only = outer.shapes_only;
  context.on_gpu = outer.on_gpu;
  context.current_step = outer.current_step;
  return context;
}

}  // namespace feedline
