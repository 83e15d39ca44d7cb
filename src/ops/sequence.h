#pragma once

#include <vector>

#include "ops/operator.h"

namespace feedline {

/// Operators in order, each with a stream of draws of its own.
class Sequence {
 public:
  /// `salt` tells it from others in the same operator. Throws ConfigError for scopes out of order.
  explicit Sequence(std::vector<Op> ops, uint64_t salt = 0);

  const std::vector<Op>& ops() const { return ops_; }

  // These do as an Operator's, within the context of what holds the sequence.
  void apply(DraftSample& sample, const Context& outer) const;
  void apply_to_batch(Batch& batch, const Context& outer) const;

 private:
  Context context_of(size_t step, const Context& outer) const;

  std::vector<Op> ops_;
  uint64_t salt_;
  std::vector<uint64_t> streams_;
};

}  // namespace feedline
