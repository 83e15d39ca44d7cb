#pragma once

#include "ops/operator.h"

namespace feedline {

/// Swaps left and right keypoints in place, as `Field::mirrored` says, unless that does not match
/// their shape. The array must be float32, and no other field may use it.
void swap_mirrored(const Field& field);

/// The argument `keypoint_pairs`, which by default comes from the keypoints' source.
class KeypointPairs {
 public:
  static Parameter parameter();

  explicit KeypointPairs(const Args& args);

  // `check` throws if the pairs do not suit the field, and `swap` swaps them in place. Both ignore
  // a field that is not keypoints.
  void check(const std::string& name, const Field& field) const;
  void swap(const Field& field) const;

 private:
  std::string owner_;
  bool is_given_;
  std::vector<int64_t> ends_;  ///< Two keypoint indexes for each pair.
};

}  // namespace feedline
