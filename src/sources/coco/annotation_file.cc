#include "sources/coco/annotation_file.h"

#include <algorithm>

#include "core/fail.h"

namespace feedline::mscoco {
namespace {

// Returns whether any of the box is left.
bool clip(std::array<float, 4>& box, Size size) {
  for (size_t i = 0; i < box.size(); ++i) {
    box[i] = std::clamp(box[i], 0.0F, static_cast<float>(i % 2 == 0 ? size.width : size.height));
  }
  return box[0] < box[2] && box[1] < box[3];
}

}  // namespace

AnnotationFile::AnnotationFile(std::string_view json, const CocoOptions& options) {
  parse(json, options, *this);
  sort_images();
  group_objects();
  images.shrink_to_fit();
  paths.shrink();
  segmentations.shrink_to_fit();
  keypoints.shrink_to_fit();
}

void AnnotationFile::sort_images() {
  if (images.empty()) {
    throw ConfigError(R"(it lists no "images"; give a file such as instances_val2017.json)");
  }
  std::ranges::sort(images, {}, &Image::id);
  const auto twice = std::ranges::adjacent_find(images, {}, &Image::id);
  if (twice != images.end()) {
    fail<ConfigError>("{} and {} both have the id {}; give each image its own", paths[twice->path],
                      paths[twice[1].path], twice->id);
  }
}

void AnnotationFile::group_objects() {
  // Sorting these is much quicker than sorting the objects.
  std::vector<std::pair<int64_t, uint32_t>> order;
  order.reserve(objects.size());
  for (const Object& object : objects) order.emplace_back(object.image_id, object.number);
  std::ranges::sort(order);

  std::vector<Object> kept;
  kept.reserve(objects.size());
  auto image = images.begin();
  for (const auto& [image_id, number] : order) {
    Object& object = objects[number];
    while (image != images.end() && image->id < image_id) ++image;
    if (image == images.end() || image->id != image_id) {
      ++without_image;
    } else if (!categories.empty() && !categories.contains(object.category)) {
      fail<ConfigError>(R"(annotations[{}] has the category {}; add it to "categories")", number,
                        object.category);
    } else if (!clip(object.box, image->size)) {
      ++empty_boxes;
    } else {
      if (image->objects.size++ == 0) image->objects.begin = kept.size();
      kept.push_back(object);
    }
  }
  objects = std::move(kept);
}

}  // namespace feedline::mscoco
