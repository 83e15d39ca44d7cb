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

bool has_boxes(const DraftSample& sample);
/// The fields that hold something for each box, where a sample has boxes.
inline constexpr std::array<std::string_view, 5> kBoxFields{"labels", "iscrowd", "area", "masks",
                                                            "keypoints"};
/// Marks them and the boxes to be listed, whoever made them.
void list_box_fields(DraftSample& sample);

/// Gives boxes or keypoints a float32 array of their own, after checking its shape and values.
void own_points(const Operator& step, const std::string& name, Draft& draft);
/// The same, and checks that they can still be moved.
void prepare_points(const Operator& step, const std::string& name, Draft& draft);

// These take a field that has been prepared.

std::span<Box> boxes_of(const Field& field);
/// Boxes are cut to the image. A keypoint that leaves it loses its visibility, if it has one.
void move_points(const Field& field, const Step& step);

/// The sample's one field of boxes, prepared. Throws ConfigError if it has none, or several.
Draft& the_boxes(const Operator& step, DraftSample& sample);
/// The size of the sample's first image.
Size canvas_size(const Operator& step, DraftSample& sample);

/// The argument `keypoint_pairs`.
class KeypointPairs {
 public:
  static Parameter parameter();

  explicit KeypointPairs(const Args& args);

  // These leave boxes alone.
  void check(const Field& field) const;
  void swap(const Field& field) const;

 private:
  std::string owner_;
  std::vector<int64_t> ends_;  ///< Two for each pair.
};

}  // namespace feedline
