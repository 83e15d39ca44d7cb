#pragma once

#include "ops/branches/branching.h"

namespace feedline {

/// Says where its operators run. It is never applied itself: a Sequence treats those operators as
/// its own steps, so that they draw the same random numbers as without it.
class On final : public BranchingOperator {
 public:
  On(const Args& args, std::span<const Op> steps);

  void apply(LazySample& sample, Context& context) const override;
  Value spec() const override;
  std::span<const Op> children() const override { return ops_; }

  /// Returns the place, or null for the CPU.
  const PlacePtr& place() const { return place_; }
  const std::vector<Op>& ops() const { return ops_; }

 private:
  std::string describe_argument(const std::string& key, const Value& value) const override;

  PlacePtr place_;
  std::vector<Op> ops_;
};

/// Returns `op` as an On, or null if it is another operator.
inline const On* as_on(const Op& op) { return dynamic_cast<const On*>(&op.implementation()); }

}  // namespace feedline
