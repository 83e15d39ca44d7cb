#pragma once

#include <vector>

#include "ops/operator.h"

namespace feedline {

/// Operators in order, each with a stream of draws of its own.
class Sequence {
 public:
  /// Neighbouring steps that run in one place.
  struct Segment {
    size_t begin = 0;
    size_t end = 0;
    PlacePtr place;  ///< Null for the CPU.
    /// Whether it is in no On, and needs no values, so that it could run where the segment before
    /// does.
    bool may_follow = false;
  };

  /// `salt` tells it from others in the same operator. Throws ConfigError for scopes out of order.
  /// `earlier` names the steps that the samples have been through, whose namesakes keep their
  /// draws.
  explicit Sequence(std::vector<Op> ops, uint64_t salt = 0, std::vector<std::string> earlier = {});

  /// As they were given.
  const std::vector<Op>& ops() const { return ops_; }
  const std::vector<Segment>& segments() const { return segments_; }

  /// Returns the number of steps, counting the operators in each On rather than the On.
  size_t size() const { return steps_.size(); }

  /// Applies the steps from `begin` up to `end`. `outer` is the context of what holds the sequence.
  void apply(LazySample& sample, const Context& outer, size_t begin, size_t end) const;
  void apply(LazySample& sample, const Context& outer) const { apply(sample, outer, 0, size()); }
  void apply_to_batch(Batch& batch, const Context& outer) const;

 private:
  struct Step {
    const Operator* op;
    uint64_t stream;
  };

  void add_steps(const std::vector<Op>& ops, const PlacePtr& place, bool is_placed);
  Context context_of(const Step& step, const Context& outer) const;

  std::vector<Op> ops_;
  uint64_t salt_;
  std::vector<std::string> earlier_;
  std::vector<Step> steps_;  ///< With the operators of each On in its place.
  std::vector<Segment> segments_;
};

}  // namespace feedline
