#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "ops/operator.h"

// Boxes and keypoints are few, so they are moved at once, on the host, and no back end sees them.

namespace feedline {

struct Box {
  float left;
  float top;
  float right;
  float bottom;

  float width() const { return right - left; }
  float height() const { return bottom - top; }
  float area() const { return width() * height(); }
};

/// The intersection over the union. 0 if they do not overlap.
inline float overlap(const Box& a, const Box& b) {
  const float width = std::min(a.right, b.right) - std::max(a.left, b.left);
  const float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  if (width <= 0 || height <= 0) return 0;
  return width * height / (a.area() + b.area() - width * height);
}

bool has_boxes(const LazySample& sample);
/// The fields that always hold something for each box, where a sample has boxes.
inline constexpr std::array<std::string_view, 5> kBoxFields{"labels", "iscrowd", "area", "masks",
                                                            "keypoints"};
/// Marks them and the boxes to be listed, whoever made them.
void list_box_fields(LazySample& sample);

BoxFormat read_box_format(const Args& args, std::string_view name);
std::string_view name_of(BoxFormat format);
Box to_corners(const Box& box, BoxFormat format);
Box from_corners(const Box& box, BoxFormat format);
/// Throws ConfigError if the boxes are known to have another format.
void restate_box_format(const Operator& step, const std::string& name, LazyField& lazy,
                        BoxFormat format);

/// Gives boxes or keypoints a float32 array of their own, after checking its shape and values.
void own_points(const Operator& step, const std::string& name, LazyField& lazy);
/// The same, and rewrites them as corners and in pixels, for `finish_points` to undo.
void prepare_points(const Operator& step, const std::string& name, LazyField& lazy, Size canvas);

// These take a field that has been prepared.

std::span<Box> boxes_of(const Field& field);
/// Takes them through `steps`, and gives them their own format again. Boxes are cut to the image,
/// and the sample's areas change with them. A keypoint that leaves the image loses its visibility,
/// if it has one.
void finish_points(LazySample& sample, LazyField& lazy, std::span<const Step> steps, Size result);

/// The sample's one field of boxes. Throws ConfigError if it has none, or several.
LazySample::Entry& the_boxes(const Operator& step, LazySample& sample);
/// A copy of its boxes, as corners and in pixels.
std::vector<Box> corners_of(const Operator& step, LazySample& sample, LazySample::Entry& boxes);
/// The size of the sample's first image.
Size canvas_size(const Operator& step, LazySample& sample);

}  // namespace feedline
