#include "ops/detection/box.h"

#include <array>

namespace feedline {

BoxFormat read_box_format(const Args& args, std::string_view name) {
  using enum BoxFormat;
  return args.choice<BoxFormat>(
      name, {{"XYXY", kXYXY}, {"XYWH", kXYWH}, {"CXCYWH", kCXCYWH}, {"YXYX", kYXYX}});
}

std::string_view name_of(BoxFormat format) {
  constexpr std::array<std::string_view, 4> kNames{"XYXY", "XYWH", "CXCYWH", "YXYX"};
  return kNames[static_cast<size_t>(format)];
}

Box to_corners(const Box& box, BoxFormat format) {
  const auto [x, y, width, height] = box;
  if (format == BoxFormat::kXYWH) return {x, y, x + width, y + height};
  if (format == BoxFormat::kCXCYWH)
    return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
  if (format == BoxFormat::kYXYX) return {box.top, box.left, box.bottom, box.right};
  return box;
}

Box from_corners(const Box& box, BoxFormat format) {
  if (format == BoxFormat::kXYWH) return {box.left, box.top, box.width(), box.height()};
  if (format == BoxFormat::kCXCYWH)
    return {(box.left + box.right) / 2, (box.top + box.bottom) / 2, box.width(), box.height()};
  return to_corners(box, format);  // The others are their own inverses.
}

}  // namespace feedline
