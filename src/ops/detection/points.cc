#include "ops/detection/points.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/element.h"
#include "core/fail.h"
#include "core/field_names.h"

namespace feedline {
namespace {

using Position = std::array<double, 2>;

// Returns where `step` moves a point. As in torchvision, a flip maps a keypoint like a pixel index,
// to width - 1 - x (`inset` is 1), and a box like pixel edges, to width - x (`inset` is 0).
Position moved(Position point, const Step& step, double inset) {
  const double x = point[0];
  const double y = point[1];
  const auto along = [&](double at, Span region, bool flip) {
    return flip ? region.end - inset - at : at - region.begin;
  };
  const Size in = step.input.size;
  return std::visit(Overloaded{[&](const Copy& copy) {
                                 return Position{along(x, copy.region.x, copy.flip_x),
                                                 along(y, copy.region.y, copy.flip_y)};
                               },
                               [&](const Transpose&) { return Position{y, x}; },
                               [&](const Resample& resample) {
                                 return Position{x * resample.size.width / in.width,
                                                 y * resample.size.height / in.height};
                               },
                               [&](const Warp& warp) {
                                 const Matrix m = adjugate(warp.to_input);
                                 const double w = m[6] * x + m[7] * y + m[8];
                                 // A degenerate warp maps no point into the image.
                                 if (std::abs(w) < 1e-30) return Position{-1, -1};
                                 return Position{(m[0] * x + m[1] * y + m[2]) / w,
                                                 (m[3] * x + m[4] * y + m[5]) / w};
                               },
                               [&](const auto&) { return point; }},
                    step.primitive);
}

Box moved(const Box& box, const Step& step, Size canvas) {
  Box around{INFINITY, INFINITY, -INFINITY, -INFINITY};
  for (const float x : {box.left, box.right}) {
    for (const float y : {box.top, box.bottom}) {
      const Position corner = moved({x, y}, step, 0);
      const auto across = static_cast<float>(std::clamp<double>(corner[0], 0, canvas.width));
      const auto down = static_cast<float>(std::clamp<double>(corner[1], 0, canvas.height));
      around = {std::min(around.left, across), std::min(around.top, down),
                std::max(around.right, across), std::max(around.bottom, down)};
    }
  }
  // An empty box stays empty, although a rotation would spread its corners.
  if (box.width() <= 0 || box.height() <= 0) {
    const bool flat = around.width() == 0 || around.height() == 0;
    if (!flat) around.right = around.left;
  }
  return around;
}

// Returns the factor by which `step` changes the area of the object in the box.
double growth(const Box& box, const Step& step, const Box& result) {
  if (result.area() <= 0) return 0;
  const std::array corners{
      moved({box.left, box.top}, step, 0), moved({box.right, box.top}, step, 0),
      moved({box.right, box.bottom}, step, 0), moved({box.left, box.bottom}, step, 0)};
  const auto& [a, b, c, d] = corners;
  const double area = std::abs((c[0] - a[0]) * (d[1] - b[1]) - (c[1] - a[1]) * (d[0] - b[0])) / 2;
  const auto extent = [&](int axis) {
    const auto [low, high] = std::minmax({a[axis], b[axis], c[axis], d[axis]});
    return high - low;
  };
  const double factor = area / box.area() * result.area() / (extent(0) * extent(1));
  constexpr double kRoundingError = 1e-3;  // A flip or a shift must not change an area at all.
  return std::abs(factor - 1) < kRoundingError ? 1 : factor;
}

bool is_area(const NameWords& words) {
  return words.ends_in({"area"}) && !words.has({"orig", "original"});
}

// Replaces each field of box areas by a copy that can be changed in place, and returns those. They
// keep their type, because a step that only some samples go through must not make those differ from
// the rest of the batch.
std::vector<Array> copy_areas(LazySample& sample, int64_t boxes) {
  std::vector<Array> areas;
  for (auto& [name, lazy] : sample) {
    Array& array = lazy.field.array;
    if (lazy.field.kind != Kind::kArray || lazy.field.declared || array.shape() != Shape{boxes} ||
        (array.data() == nullptr && boxes > 0) || !is_area(NameWords(name)))
      continue;
    array = array.clone();
    areas.push_back(array);
  }
  return areas;
}

void move_boxes(std::span<Box> boxes, const Step& step, std::span<const Array> areas) {
  const Size canvas = output_type(step.primitive, step.input).size;
  for (int64_t i = 0; i < std::ssize(boxes); ++i) {
    const Box result = moved(boxes[i], step, canvas);
    for (const Array& area : areas) {
      store_element(area.data(), area.dtype(), i,
                    load_element(area.data(), area.dtype(), i) * growth(boxes[i], step, result));
    }
    boxes[i] = result;
  }
}

void move_keypoints(const Array& points, const Step& step, double inset) {
  const Size canvas = output_type(step.primitive, step.input).size;
  const auto* copy = std::get_if<Copy>(&step.primitive);
  const bool may_cut =
      copy != nullptr ? copy->region.overlap(Rect::of(step.input.size)) != Rect::of(step.input.size)
                      : std::holds_alternative<Warp>(step.primitive);
  const int64_t stride = points.shape().back();
  for (int64_t i = 0; i < points.size(); i += stride) {
    float* point = points.data<float>() + i;
    const auto [x, y] = moved({point[0], point[1]}, step, inset);
    const bool inside = x > -1 && x <= canvas.width && y > -1 && y <= canvas.height;
    if (stride == 3 && (point[2] == 0 || (may_cut && !inside))) {
      std::fill_n(point, 3, 0);  // As COCO writes a keypoint that is not labelled.
    } else {
      point[0] = static_cast<float>(std::clamp(x, -1e30, 1e30));
      point[1] = static_cast<float>(std::clamp(y, -1e30, 1e30));
    }
  }
}

void scale_points(const LazyField& lazy, double across, double down) {
  const Field& field = lazy.field;
  if (lazy.box_format == BoxFormat::kYXYX) std::swap(across, down);
  const int64_t stride = field.kind == Kind::kBoxes ? 2 : field.array.shape().back();
  for (int64_t i = 0; i < field.array.size(); i += stride) {
    float* point = field.array.data<float>() + i;
    point[0] = static_cast<float>(point[0] * across);
    point[1] = static_cast<float>(point[1] * down);
  }
}

// Rounding in another format may leave an edge just outside the image, which would drop the box.
void snap_to_edges(Box& box, Size canvas) {
  constexpr float kTolerance = 0.02F;
  const auto snap = [](float& edge, int side) {
    const float inside = std::clamp(edge, 0.0F, static_cast<float>(side));
    if (std::abs(edge - inside) < kTolerance) edge = inside;
  };
  snap(box.left, canvas.width);
  snap(box.top, canvas.height);
  snap(box.right, canvas.width);
  snap(box.bottom, canvas.height);
}

// Returns all coordinates of boxes or keypoints, without the keypoints' visibility.
std::vector<float> coordinates_of(const Field& field) {
  const bool has_visibility = field.array.shape().back() == 3;
  std::vector<float> values;
  for (int64_t i = 0; i < field.array.size(); ++i) {
    if (!has_visibility || i % 3 != 2) values.push_back(field.array.data<float>()[i]);
  }
  return values;
}

// Returns whether normalized points are so large that they must be pixels. Only boxes are checked,
// because keypoints may lie far outside a small crop.
bool look_like_pixels(const Field& field) {
  constexpr float kFarOutside = 4;
  return field.kind == Kind::kBoxes &&
         std::ranges::any_of(coordinates_of(field), [](float x) { return x > kFarOutside; });
}

bool look_normalized(const std::vector<float>& values, Size canvas) {
  constexpr int kSmallestImage = 8;
  return std::min(canvas.height, canvas.width) >= kSmallestImage &&
         std::ranges::all_of(values, [](float x) { return x <= 1; }) &&
         std::ranges::any_of(values, [](float x) { return x > 0 && x < 1; });
}

bool is_boxes(const LazySample::Entry& entry) { return entry.second.field.kind == Kind::kBoxes; }

}  // namespace

bool has_boxes(const LazySample& sample) { return std::ranges::any_of(sample, is_boxes); }

void list_box_fields(LazySample& sample) {
  if (!has_boxes(sample)) return;
  for (auto& [name, lazy] : sample) {
    Field& field = lazy.field;
    if (lazy.has_points()) lazy.fixed_size = false;
    if (field.kind == Kind::kBoxes && field.array.shape() == Shape{0}) {
      field.array = Array(DType::kFloat32, {0, 4});
    }
    if (std::ranges::count(kPerBoxFields, name) == 0) continue;
    // An empty Python list does not say what it is a list of.
    if (field.kind == Kind::kTextList && field.array.size() == 0 && name != "masks") {
      field = {Kind::kArray, Array(name == "area" ? DType::kFloat64 : DType::kInt64, {0})};
    }
    if (field.kind == Kind::kArray && !field.array.shape().empty()) field.ragged = true;
  }
}

void restate_box_format(const Operator& step, const std::string& name, LazyField& lazy,
                        BoxFormat format) {
  if ((lazy.field.declared || lazy.format_was_used) && format != lazy.box_format) {
    fail<ConfigError>(
        "{}: \"{}\" is known to be {} here, not {}; Coco and torchvision's BoundingBoxes always "
        "give XYXY. Use ConvertBoundingBoxFormat without source_format to change it",
        step.name(), name, name_of(lazy.box_format), name_of(format));
  }
  lazy.box_format = format;
}

void copy_points_as_float(const Operator& step, const std::string& name, LazyField& lazy) {
  Array& array = lazy.field.array;
  const bool boxes = lazy.field.kind == Kind::kBoxes;
  if (array.shape() == Shape{0})
    array = Array(DType::kFloat32, {0, boxes ? 4 : 2});  // From an empty list.
  const Shape& shape = array.shape();
  const bool fits = boxes ? shape.size() == 2 && shape[1] == 4
                          : shape.size() >= 2 && (shape.back() == 2 || shape.back() == 3);
  if (!fits) {
    fail<DataError>("{}: \"{}\" must have the shape {}, got ({})", step.name(), name,
                    boxes ? "(N, 4)" : "(..., K, 2) or (..., K, 3)", fmt::join(shape, ", "));
  }
  if (array.data() == nullptr) {  // In the dry run, an array may have no memory.
    array = Array(DType::kFloat32, shape);
    std::fill_n(array.data<float>(), array.size(), 0);
  }
  array = array.dtype() == DType::kFloat32 ? array.clone() : cast(array, DType::kFloat32);
  // NaN is a usual mark for a keypoint that is not there.
  if (boxes && !std::all_of(array.data<float>(), array.data<float>() + array.size(),
                            [](float x) { return std::isfinite(x); })) {
    fail<DataError>("{}: \"{}\" has a coordinate that is not finite", step.name(), name);
  }
}

void prepare_points(const Operator& step, const std::string& name, LazyField& lazy, Size canvas) {
  copy_points_as_float(step, name, lazy);
  const Field& field = lazy.field;
  const bool is_assumed = !field.declared && !std::exchange(lazy.format_was_used, true);
  if (!lazy.boxes_in_pixels) {
    if (look_like_pixels(field)) {
      fail<ConfigError>(
          R"({}: "{}" is declared normalized, but lies far beyond 1; leave out normalized=True)",
          step.name(), name);
    }
    scale_points(lazy, canvas.width, canvas.height);
  } else if (is_assumed && look_normalized(coordinates_of(field), canvas)) {
    const bool boxes = field.kind == Kind::kBoxes;
    fail<ConfigError>(
        "{0}: \"{1}\" lies within the first pixel, so it may be normalized; say which with "
        "Declare({2}=\"{1}\"{3}, normalized=...)",
        step.name(), name, boxes ? "boxes" : "keypoints", boxes ? ", format=..." : "");
  }
  if (field.kind != Kind::kBoxes) return;
  for (Box& box : boxes_of(field)) {
    box = to_corners(box, lazy.box_format);
    if (lazy.box_format != BoxFormat::kXYXY || !lazy.boxes_in_pixels) snap_to_edges(box, canvas);
    if (box.width() < 0 || box.height() < 0) {
      fail<DataError>(
          "{0}: \"{1}\" as {2} gives (left, top, right, bottom) = ({3}, {4}, {5}, {6}), which is "
          "inside out; state its format with Declare(boxes=\"{1}\", format=...)",
          step.name(), name, name_of(lazy.box_format), box.left, box.top, box.right, box.bottom);
    }
  }
}

std::span<Box> boxes_of(const Field& field) {
  return {field.array.data<Box>(), static_cast<size_t>(field.array.shape()[0])};
}

void finish_points(LazySample& sample, LazyField& lazy, std::span<const Step> steps, Size result) {
  const Field& field = lazy.field;
  if (field.kind == Kind::kBoxes) {
    const std::span<Box> boxes = boxes_of(field);
    // If there are several fields of boxes, the areas belong to the first.
    const bool is_first = &std::ranges::find_if(sample, is_boxes)->second == &lazy;
    const auto areas = is_first ? copy_areas(sample, std::ssize(boxes)) : std::vector<Array>();
    for (const Step& step : steps) move_boxes(boxes, step, areas);
    for (Box& box : boxes) box = from_corners(box, lazy.box_format);
  } else {
    // A normalized coordinate is not a pixel index, so a flip maps it to 1 - x.
    for (const Step& step : steps) move_keypoints(field.array, step, lazy.boxes_in_pixels ? 1 : 0);
  }
  if (!lazy.boxes_in_pixels) scale_points(lazy, 1.0 / result.width, 1.0 / result.height);
}

LazySample::Entry& find_boxes_field(const Operator& step, LazySample& sample) {
  if (std::ranges::count_if(sample, is_boxes) != 1) {
    fail<ConfigError>(
        R"({}: the sample must have one field of boxes, such as "boxes" or one that Declare names; its fields are {})",
        step.name(), sample.names());
  }
  return *std::ranges::find_if(sample, is_boxes);
}

std::vector<Box> corners_of(const Operator& step, LazySample& sample, LazySample::Entry& boxes) {
  auto& [name, lazy] = boxes;
  copy_points_as_float(step, name, lazy);
  const bool has_image = std::ranges::any_of(
      sample, [](const auto& entry) { return entry.second.field.kind == Kind::kImage; });
  // Boxes in pixels can do without an image.
  const Size canvas = has_image || !lazy.boxes_in_pixels ? canvas_size(step, sample) : Size();
  LazyField copy = lazy;
  prepare_points(step, name, copy, canvas);
  const std::span<const Box> corners = boxes_of(copy.field);
  return {corners.begin(), corners.end()};
}

Size canvas_size(const Operator& step, LazySample& sample) {
  for (auto& [name, lazy] : sample) {
    if (lazy.field.kind == Kind::kImage) return lazy.ensure_chain().type().size;
  }
  fail<ConfigError>("{}: it needs the image's size; put DecodeImage() first", step.name());
}

}  // namespace feedline
