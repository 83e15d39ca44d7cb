#pragma once

#include "ops/branches/branching.h"

namespace feedline {

/// It does nothing itself: a Sequence takes its operators for its own, so that they keep their
/// draws.
class On final : public BranchingOperator {
 public:
  On(const Args& args, std::span<const Op> steps);

  void apply(LazySample& sample, Context& context) const override;
  Value spec() const override;
  std::span<const Op> children() const override { return ops_; }

  /// Null for the CPU.
  const PlacePtr& place() const { return place_; }
  const std::vector<Op>& ops() const { return ops_; }

 private:
  std::string describe_argument(const std::string& key, const Value& value) const override;

  PlacePtr place_;
  std::vector<Op> ops_;
};

/// Null for any other operator.
inline const On* as_on(const Op& op) { return dynamic_cast<const On*>(&op.implementation()); }

}  // namespace feedline
