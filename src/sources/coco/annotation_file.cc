#include "sources/coco/annotation_file.h"

#include <algorithm>
#include <numeric>

#include "core/fail.h"
#include "core/hash.h"

namespace feedline::mscoco {
namespace {

// Clips `box` to the image, and returns whether any of it is left.
bool clip(std::array<float, 4>& box, Size size) {
  for (size_t i = 0; i < box.size(); ++i) {
    box[i] = std::clamp(box[i], 0.0F, static_cast<float>(i % 2 == 0 ? size.width : size.height));
  }
  return box[0] < box[2] && box[1] < box[3];
}

}  // namespace

AnnotationFile::AnnotationFile(std::string_view json, const CocoOptions& options) {
  parse(json, options, *this);
  sort_text_ids();
  sort_images();
  group_objects();
  images.shrink_to_fit();
  paths.shrink();
  segmentations.shrink_to_fit();
  keypoints.shrink_to_fit();
}

std::string AnnotationFile::id_text(int64_t id) const {
  return id <= kLastTextId ? text_ids[id - kFirstTextId] : std::to_string(id);
}

void AnnotationFile::sort_text_ids() {
  if (text_ids.empty()) return;
  std::vector<int64_t> order(text_ids.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t i) { return std::string_view(text_ids[i]); });
  std::vector<int64_t> sorted_id(order.size());
  for (int64_t rank = 0; rank < std::ssize(order); ++rank) {
    sorted_id[order[rank]] = kFirstTextId + rank;
  }
  const auto renumber = [&](int64_t& id) {
    if (id <= kLastTextId) id = sorted_id[id - kFirstTextId];
  };
  for (Image& image : images) renumber(image.id);
  for (Object& object : objects) renumber(object.image_id);
  std::ranges::sort(text_ids);
}

void AnnotationFile::sort_images() {
  if (images.empty()) {
    throw ConfigError(R"(it lists no "images"; give a file such as instances_val2017.json)");
  }
  std::ranges::sort(images, {}, &Image::id);
  const auto twice = std::ranges::adjacent_find(images, {}, &Image::id);
  if (twice != images.end()) {
    fail<ConfigError>("{} and {} both have the id {}; give each image its own", paths[twice->path],
                      paths[twice[1].path], id_text(twice->id));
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
  auto next = order.begin();
  without_image = std::ssize(order);
  for (Image& image : images) {
    fingerprint = hash(paths[image.path], mix_bits(fingerprint + image.id));
    while (next != order.end() && next->first < image.id) ++next;
    for (; next != order.end() && next->first == image.id; ++next, --without_image) {
      Object& object = objects[next->second];
      if (!categories.empty() && !categories.contains(object.category)) {
        fail<ConfigError>(R"(annotations[{}] has the category {}; add it to "categories")",
                          object.number, object.category);
      }
      if (clip(object.box, image.size)) {
        fingerprint = XXH3_64bits_withSeed(object.box.data(), sizeof object.box,
                                           mix_bits(fingerprint + object.category));
      }
      if (const auto derived = derived_boxes.find(object.number); derived != derived_boxes.end()) {
        object.box = derived->second;
      }
      if (!clip(object.box, image.size)) {
        ++empty_boxes;
        continue;
      }
      if (image.objects.size++ == 0) image.objects.begin = kept.size();
      kept.push_back(object);
    }
  }
  derived_boxes.clear();
  objects = std::move(kept);
}

}  // namespace feedline::mscoco
