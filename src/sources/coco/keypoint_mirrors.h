#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "sources/coco/annotation_file.h"

namespace feedline::mscoco {

/// Which keypoints a mirror swaps, by the names that a file's categories give them.
class KeypointMirrors {
 public:
  explicit KeypointMirrors(const AnnotationFile& file);

  /// `Field::mirrored` for the keypoints of these objects.
  std::shared_ptr<const std::vector<int32_t>> of(std::span<const Object> objects) const;

 private:
  int64_t count_;
  /// Set unless the categories differ. It is empty if the names of any do not tell.
  std::shared_ptr<const std::vector<int32_t>> common_;
  std::map<int64_t, std::vector<int32_t>> by_category_;
};

}  // namespace feedline::mscoco
