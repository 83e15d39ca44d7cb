#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "sources/coco/annotation_file.h"

namespace feedline::mscoco {

/// Finds which keypoints a mirror swaps, from the names that a file's categories give them.
class KeypointMirrors {
 public:
  explicit KeypointMirrors(const AnnotationFile& file);

  /// Returns `Field::mirrored` for the keypoints of these objects.
  std::shared_ptr<const std::vector<int32_t>> of(std::span<const Object> objects) const;

 private:
  int64_t count_;
  /// The result for all objects, unless the categories differ. It is empty if any category's names
  /// do not reveal its pairs.
  std::shared_ptr<const std::vector<int32_t>> common_;
  std::map<int64_t, std::vector<int32_t>> by_category_;
};

}  // namespace feedline::mscoco
