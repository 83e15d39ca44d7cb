#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/geometry.h"
#include "feedline/source.h"
#include "sources/string_table.h"

namespace feedline::mscoco {

/// The parser may read this many bytes past the end of its text.
inline constexpr size_t kPadding = 64;

/// A range within one of the long tables. A file has less than 4 GiB, so 32 bits are enough.
struct Extent {
  uint32_t begin = 0;
  uint32_t size = 0;

  template <typename T>
  std::span<const T> of(const std::vector<T>& table) const {
    return std::span(table).subspan(begin, size);
  }
};

/// Ids that are not numbers are mapped to this range.
inline constexpr int64_t kFirstTextId = INT64_MIN;
inline constexpr int64_t kLastTextId = kFirstTextId + UINT32_MAX;

struct Image {
  int64_t id = 0;  ///< See `AnnotationFile::id_text`.
  Size size;
  uint32_t path = 0;
  Extent objects;
};

struct Object {
  int64_t image_id = 0;
  int64_t category = 0;
  std::array<float, 4> box{};  ///< Left, top, right and bottom.
  Extent segmentation;
  Extent keypoints;
  uint32_t number = 0;  ///< Its index among the file's annotations.
  bool is_crowd = false;
};

/// What a COCO file says, in a few flat tables.
struct AnnotationFile {
  /// Parses `json`, which must be followed by `kPadding` bytes. Throws ConfigError with the
  /// location and the cause.
  AnnotationFile(std::string_view json, const CocoOptions& options);

  /// Returns an image's id as the file spells it.
  std::string id_text(int64_t id) const;

  std::vector<Image> images;  ///< Sorted by id.
  /// Whether any image's id is a string, even one such as "17".
  bool has_text_ids = false;
  /// The text of the ids from `kFirstTextId` on. They are sorted once the file is parsed.
  std::vector<std::string> text_ids;
  StringTable paths;
  /// Sorted by image, and then in the file's order. Boxes are clipped, and the empty ones left out.
  std::vector<Object> objects;
  std::map<int64_t, std::string> categories;
  /// The boxes that were computed for objects whose "bbox" is missing or rotated, by
  /// `Object::number`.
  std::map<uint32_t, std::array<float, 4>> derived_boxes;
  std::vector<int32_t> segmentations;
  std::vector<float> keypoints;
  /// The most keypoints that any category or object has.
  int64_t keypoint_count = 0;
  /// The keypoints' names for each category that has any.
  std::map<int64_t, std::vector<std::string>> keypoint_names;

  /// A hash of the images, and of the boxes as they are written. States store it, so it must never
  /// change.
  uint64_t fingerprint = 0;

  int64_t empty_boxes = 0;
  int64_t without_image = 0;

 private:
  void sort_text_ids();
  void sort_images();
  void group_objects();
};

/// Fills the tables in the file's order. It is the only code that sees the JSON.
void parse(std::string_view json, const CocoOptions& options, AnnotationFile& file);

}  // namespace feedline::mscoco
