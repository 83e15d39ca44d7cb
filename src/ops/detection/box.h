#pragma once

#include <algorithm>
#include <string_view>

#include "core/args.h"
#include "plan/lazy_field.h"

namespace feedline {

/// A box's corners. It also holds the four numbers of a box in any other format, in their order.
struct Box {
  float left;
  float top;
  float right;
  float bottom;

  float width() const { return right - left; }
  float height() const { return bottom - top; }
  float area() const { return width() * height(); }
};

/// Returns the intersection over union, which is 0 for boxes that do not overlap.
inline float overlap(const Box& a, const Box& b) {
  const float width = std::min(a.right, b.right) - std::max(a.left, b.left);
  const float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  if (width <= 0 || height <= 0) return 0;
  return width * height / (a.area() + b.area() - width * height);
}

/// Reads an argument such as "XYWH".
BoxFormat read_box_format(const Args& args, std::string_view name);
std::string_view name_of(BoxFormat format);

/// Converts a box from `format` to corners.
Box to_corners(const Box& box, BoxFormat format);
/// Converts a box from corners to `format`.
Box from_corners(const Box& box, BoxFormat format);

}  // namespace feedline
