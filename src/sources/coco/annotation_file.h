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

/// A stretch of one of the long tables. A file has less than 4 GiB, so 32 bits count them.
struct Extent {
  uint32_t begin = 0;
  uint32_t size = 0;

  template <typename T>
  std::span<const T> of(const std::vector<T>& table) const {
    return std::span(table).subspan(begin, size);
  }
};

/// Ids that are no numbers are counted from here.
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
  std::array<float, 4> box{};  ///< As xyxy.
  Extent segmentation;
  Extent keypoints;
  uint32_t number = 0;  ///< Its place among the file's annotations.
  bool is_crowd = false;
};

/// What a COCO file says, in a few flat tables.
struct AnnotationFile {
  /// `json` is followed by `kPadding` bytes. Throws ConfigError with the place and the cause.
  AnnotationFile(std::string_view json, const CocoOptions& options);

  /// An image's id as the file spells it.
  std::string id_text(int64_t id) const;

  std::vector<Image> images;  ///< By id.
  /// Whether any image's id is a string, even one such as "17".
  bool has_text_ids = false;
  /// The ids from `kFirstTextId` on. They are sorted once the file is parsed.
  std::vector<std::string> text_ids;
  StringTable paths;
  /// By image, and then in the file's order. Boxes are clipped, and the empty ones left out.
  std::vector<Object> objects;
  std::map<int64_t, std::string> categories;
  /// By `Object::number`, the boxes of objects whose "bbox" is missing or is yet to be rotated.
  std::map<uint32_t, std::array<float, 4>> mended_boxes;
  std::vector<int32_t> segmentations;
  std::vector<float> keypoints;
  /// The most that any category or object has.
  int64_t keypoint_count = 0;
  /// By category, if it has any.
  std::map<int64_t, std::vector<std::string>> keypoint_names;

  /// Of the images, and of the boxes as they are written. States hold it, so it cannot change.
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
