#include "ops/sequence.h"

#include <map>

#include "core/fail.h"
#include "core/hash.h"

namespace feedline {

Sequence::Sequence(std::vector<Op> ops, uint64_t salt) : ops_(std::move(ops)), salt_(salt) {
  // Keyed by name and occurrence, so that adding a step leaves other steps' draws alone.
  std::map<std::string, uint64_t> occurrences;
  const Operator* before = nullptr;
  for (const Op& op : ops_) {
    const Operator& step = op.implementation();
    streams_.push_back(hash(step.name(), occurrences[step.name()]++));
    if (before != nullptr && step.scope() < before->scope()) {
      fail<ConfigError>("{}: put it before {}, which works on whole batches", step.name(),
                        before->name());
    }
    if (before == nullptr || step.scope() > before->scope()) before = &step;
  }
}

void Sequence::apply(DraftSample& sample, const Context& outer) const {
  for (size_t i = 0; i < ops_.size(); ++i) {
    Context context = context_of(i, outer);
    ops_[i].implementation().apply(sample, context);
  }
}

void Sequence::apply_to_batch(Batch& batch, const Context& outer) const {
  for (size_t i = 0; i < ops_.size(); ++i) {
    Context context = context_of(i, outer);
    ops_[i].implementation().apply_to_batch(batch, context);
  }
}

Context Sequence::context_of(size_t step, const Context& outer) const {
  DrawKey key = outer.key;
  key.stream = streams_[step] ^ mix_bits(outer.key.stream + salt_);
  Context context(key, outer.backend, outer.rehearsal);
  context.dry = outer.dry;
  return context;
}

}  // namespace feedline
