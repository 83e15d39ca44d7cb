#pragma once

#include <vector>

#include "ops/operator.h"

namespace feedline {

/// A list of operators that are applied in order. Each gets its own stream of random numbers.
class Sequence {
 public:
  /// Neighbouring steps that run in one place.
  struct Segment {
    size_t begin = 0;
    size_t end = 0;
    PlacePtr place;  ///< Null means the CPU.
    /// Whether the segment may run wherever the previous one does: it is in no On, and no step of
    /// it must see actual values.
    bool may_follow = false;
  };

  /// Throws ConfigError if a step on samples follows one on batches. `salt` gives each sequence
  /// within one operator its own random numbers. `earlier` names the steps that the samples have
  /// already been through, so that later steps of the same name draw as they would in the whole
  /// pipeline.
  explicit Sequence(std::vector<Op> ops, uint64_t salt = 0, std::vector<std::string> earlier = {});

  /// Returns the operators as they were given, with any On.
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
  std::vector<Step> steps_;  ///< Each On is replaced by its operators.
  std::vector<Segment> segments_;
};

}  // namespace feedline
