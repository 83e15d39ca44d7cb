#include "ops/sequence.h"

#include <map>

#include "core/fail.h"
#include "core/hash.h"

namespace feedline {

Sequence::Sequence(std::vector<Op> ops, uint64_t salt) : ops_(std::move(ops)), salt_(salt) {
  // Keyed by name and occurrence, so that adding a step leaves other steps' draws alone.
  std::map<std::string, uint64_t> occurrences;
  const Operator* on_batches = nullptr;
  for (const Op& op : ops_) {
    const Operator& step = op.implementation();
    streams_.push_back(hash(step.name(), occurrences[step.name()]++));
    if (on_batches == nullptr && step.works_on_batches()) on_batches = &step;
    if (on_batches != nullptr && !step.works_on_batches()) {
      fail<ConfigError>("{}: it works on samples, so put it before {}, which works on batches",
                        step.name(), on_batches->name());
    }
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

bool Sequence::leaves_size_fixed(std::string_view field, bool before) const {
  for (const Op& op : ops_) before = op.implementation().leaves_size_fixed(field, before);
  return before;
}

Context Sequence::context_of(size_t step, const Context& outer) const {
  DrawKey key = outer.key;
  key.stream = streams_[step] ^ mix_bits(outer.key.stream + salt_);
  return {key, outer.backend, outer.rehearsal};
}

}  // namespace feedline
