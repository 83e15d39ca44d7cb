#pragma once

#include <array>
#include <span>

#include "ops/detection/box.h"
#include "ops/operator.h"

// Moves boxes and keypoints with their image. They are few, so they are moved immediately, on the
// host, and no back end sees them.

namespace feedline {

bool has_boxes(const LazySample& sample);
/// In a sample with boxes, fields with these names always have an entry for each box.
inline constexpr std::array<std::string_view, 5> kPerBoxFields{"labels", "iscrowd", "area", "masks",
                                                               "keypoints"};
/// Marks the boxes and those fields as ragged, whichever source or step made them, so that a batch
/// holds them as lists.
void list_box_fields(LazySample& sample);

/// Records that the boxes are in `format`. Throws ConfigError if they are known to be in another.
void restate_box_format(const Operator& step, const std::string& name, LazyField& lazy,
                        BoxFormat format);

/// Checks the shape and values of boxes or keypoints, and replaces their array by a float32 copy
/// that can be changed in place.
void copy_points_as_float(const Operator& step, const std::string& name, LazyField& lazy);
/// Calls `copy_points_as_float`, and converts the points to pixels and boxes to corners.
/// `finish_points` converts them back.
void prepare_points(const Operator& step, const std::string& name, LazyField& lazy, Size canvas);

// The next two functions take a field that `prepare_points` has converted.

std::span<Box> boxes_of(const Field& field);
/// Moves the points through `steps`, and converts them back to their own format. Boxes are clipped
/// to the image, and the sample's areas change with them. A keypoint that leaves the image loses
/// its visibility, if it has one.
void finish_points(LazySample& sample, LazyField& lazy, std::span<const Step> steps, Size result);

/// Returns the sample's only field of boxes. Throws ConfigError if it has none, or several.
LazySample::Entry& find_boxes_field(const Operator& step, LazySample& sample);
/// Returns a copy of that field's boxes, as corners in pixels.
std::vector<Box> corners_of(const Operator& step, LazySample& sample, LazySample::Entry& boxes);
/// Returns the size of the sample's first image. Throws ConfigError if none is decoded.
Size canvas_size(const Operator& step, LazySample& sample);

}  // namespace feedline
