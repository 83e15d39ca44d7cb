// An annotation file is refused, or its boxes lie within their images and its masks can be drawn.

#include <string>

#include "require.h"
#include "sources/coco/annotation_file.h"
#include "sources/coco/segmentation.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  using namespace feedline;
  std::string text(reinterpret_cast<const char*>(data), size);
  text.append(mscoco::kPadding, ' ');
  const mscoco::AnnotationFile file(std::string_view(text).substr(0, size),
                                    {.masks = size % 8 != 0, .keypoints = size % 8 != 0});
  for (const mscoco::Image& image : file.images) {
    fuzz::require(!file.paths[image.path].empty(), "an image has a path");
    for (const mscoco::Object& object : image.objects.of(file.objects)) {
      const auto [left, top, right, bottom] = object.box;
      fuzz::require(0 <= left && left < right && right <= static_cast<float>(image.size.width) &&
                        0 <= top && top < bottom && bottom <= static_cast<float>(image.size.height),
                    "a box is within its image");
      fuzz::require(std::ssize(object.keypoints.of(file.keypoints)) <= 3 * file.keypoint_count,
                    "keypoints fit their row");
      if (image.size.area() > 1 << 16) continue;  // Larger ones only make each run slower.
      std::vector<uint8_t> mask(image.size.area());
      mscoco::draw(object.segmentation.of(file.segmentations), image.size, mask.data());
    }
  }
  return 0;
} catch (const feedline::ConfigError&) {
  return 0;
} catch (const feedline::DataError&) {
  return 0;
}
