#pragma once

#include "ops/operator.h"

namespace feedline {

/// Swaps left and right keypoints as `Field::mirrored` says, if it fits them. They must be float32,
/// and the field's own.
void swap_mirrored(const Field& field);

/// The argument `keypoint_pairs`, which by default comes from the keypoints' source.
class KeypointPairs {
 public:
  static Parameter parameter();

  explicit KeypointPairs(const Args& args);

  // These leave boxes alone.
  void check(const std::string& name, const Field& field) const;
  void swap(const Field& field) const;

 private:
  std::string owner_;
  bool is_given_;
  std::vector<int64_t> ends_;  ///< Two for each pair.
};

}  // namespace feedline
