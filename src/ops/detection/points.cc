#include "ops/detection/points.h"

#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "core/element.h"
#include "core/fail.h"

namespace feedline {
namespace {

using Position = std::array<double, 2>;

// Where `step` takes a point. A flip mirrors a keypoint as it does a pixel's number, and a box as
// it does a pixel's edges, as in torchvision; `inset` tells them apart.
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
                                 // A warp that flattens the image takes no point anywhere.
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
  // A box with nothing in it stays so, though a turn would spread its corners.
  if (box.width() <= 0 || box.height() <= 0) {
    const bool flat = around.width() == 0 || around.height() == 0;
    if (!flat) around.right = around.left;
  }
  return around;
}

bool is_boxes(const DraftSample::Entry& entry) { return entry.second.field.kind == Kind::kBoxes; }

}  // namespace

bool has_boxes(const DraftSample& sample) { return std::ranges::any_of(sample, is_boxes); }

void list_box_fields(DraftSample& sample) {
  if (!has_boxes(sample)) return;
  for (auto& [name, draft] : sample) {
    Field& field = draft.field;
    if (draft.has_points()) draft.fixed_size = false;
    if (std::ranges::count(kBoxFields, name) == 0) continue;
    // An empty Python list does not say what it is a list of.
    if (field.kind == Kind::kTextList && field.array.size() == 0 && name != "masks") {
      field = {Kind::kArray, Array(name == "area" ? DType::kFloat64 : DType::kInt64, {0})};
    }
    if (field.kind == Kind::kArray && !field.array.shape().empty()) field.ragged = true;
  }
}

void own_points(const Operator& step, const std::string& name, Draft& draft) {
  Array& array = draft.field.array;
  const bool boxes = draft.field.kind == Kind::kBoxes;
  if (array.shape() == Shape{0})
    array = Array(DType::kFloat32, {0, boxes ? 4 : 2});  // From an empty list.
  const Shape& shape = array.shape();
  const bool fits = boxes ? shape.size() == 2 && shape[1] == 4
                          : shape.size() >= 2 && (shape.back() == 2 || shape.back() == 3);
  if (!fits) {
    fail<DataError>("{}: \"{}\" must have the shape {}, got ({})", step.name(), name,
                    boxes ? "(N, 4)" : "(..., K, 2) or (..., K, 3)", fmt::join(shape, ", "));
  }
  array = array.dtype() == DType::kFloat32 ? array.clone() : cast(array, DType::kFloat32);
  // NaN is a usual mark for a keypoint that is not there.
  if (boxes && !std::all_of(array.data<float>(), array.data<float>() + array.size(),
                            [](float x) { return std::isfinite(x); })) {
    fail<DataError>("{}: \"{}\" has a coordinate that is not finite", step.name(), name);
  }
}

void prepare_points(const Operator& step, const std::string& name, Draft& draft) {
  if (draft.box_format != BoxFormat::kXYXY || !draft.boxes_in_pixels) {
    fail<ConfigError>(
        "{}: \"{}\" must be XYXY in pixels here; put ConvertBoundingBoxFormat after this step",
        step.name(), name);
  }
  own_points(step, name, draft);
  if (draft.field.kind != Kind::kBoxes) return;
  for (const Box& box : boxes_of(draft.field)) {
    if (box.width() < 0 || box.height() < 0) {
      fail<DataError>("{}: \"{}\" must be (left, top, right, bottom), got ({}, {}, {}, {})",
                      step.name(), name, box.left, box.top, box.right, box.bottom);
    }
  }
}

std::span<Box> boxes_of(const Field& field) {
  return {field.array.data<Box>(), static_cast<size_t>(field.array.shape()[0])};
}

void move_points(const Field& field, const Step& step) {
  const Size canvas = output_type(step.primitive, step.input).size;
  if (field.kind == Kind::kBoxes) {
    for (Box& box : boxes_of(field)) box = moved(box, step, canvas);
    return;
  }
  const auto* copy = std::get_if<Copy>(&step.primitive);
  const bool may_cut =
      copy != nullptr ? copy->region.overlap(Rect::of(step.input.size)) != Rect::of(step.input.size)
                      : std::holds_alternative<Warp>(step.primitive);
  const int64_t stride = field.array.shape().back();
  for (int64_t i = 0; i < field.array.size(); i += stride) {
    float* point = field.array.data<float>() + i;
    const auto [x, y] = moved({point[0], point[1]}, step, 1);
    const bool inside = x > -1 && x <= canvas.width && y > -1 && y <= canvas.height;
    if (stride == 3 && (point[2] == 0 || (may_cut && !inside))) {
      std::fill_n(point, 3, 0);  // As COCO writes a keypoint that is not labelled.
    } else {
      point[0] = static_cast<float>(std::clamp(x, -1e30, 1e30));
      point[1] = static_cast<float>(std::clamp(y, -1e30, 1e30));
    }
  }
}

Draft& the_boxes(const Operator& step, DraftSample& sample) {
  if (std::ranges::count_if(sample, is_boxes) != 1) {
    fail<ConfigError>(
        R"({}: the sample must have one field of boxes, such as "boxes"; its fields are {})",
        step.name(), sample.names());
  }
  auto& [name, draft] = *std::ranges::find_if(sample, is_boxes);
  prepare_points(step, name, draft);
  return draft;
}

Size canvas_size(const Operator& step, DraftSample& sample) {
  for (auto& [name, draft] : sample) {
    if (draft.field.kind == Kind::kImage) return draft.pixels().type().size;
  }
  fail<ConfigError>("{}: it needs the image's size; put DecodeImage() first", step.name());
}

Parameter KeypointPairs::parameter() {
  return {
      "keypoint_pairs", "str | Sequence[Sequence[int]] | None", Value(),
      R"(The numbers of the keypoints that a flip swaps, such as left and right eyes, or "coco" for its 17.)",
      true};
}

KeypointPairs::KeypointPairs(const Args& args) : owner_(args.owner()) {
  const Value& given = args["keypoint_pairs"];
  if (given.is_string() && given.as_string() == "coco") {
    for (int64_t keypoint = 1; keypoint <= 16; ++keypoint)
      ends_.push_back(keypoint);  // All but the nose.
    return;
  }
  if (given.is_null()) return;
  const auto refuse = [&] {
    args.reject("keypoint_pairs",
                R"("coco", or pairs of different numbers, such as [(1, 2), (3, 4)])");
  };
  if (!given.is_list()) refuse();
  std::set<int64_t> seen;
  for (const Value& pair : given.as_list()) {
    if (!pair.is_list() || pair.as_list().size() != 2) refuse();
    for (const Value& end : pair.as_list()) {
      if (!end.is_int() || end.as_int() < 0 || !seen.insert(end.as_int()).second) refuse();
      ends_.push_back(end.as_int());
    }
  }
}

void KeypointPairs::check(const Field& field) const {
  if (field.kind != Kind::kKeypoints || ends_.empty() || field.array.size() == 0) return;
  const int64_t count = field.array.shape().rbegin()[1];
  if (std::ranges::max(ends_) >= count) {
    fail<DataError>("{}: keypoint_pairs names keypoint {}, but there are only {}", owner_,
                    std::ranges::max(ends_), count);
  }
}

void KeypointPairs::swap(const Field& field) const {
  if (field.kind != Kind::kKeypoints) return;
  const int64_t stride = field.array.shape().back();
  const int64_t per_object = stride * field.array.shape().rbegin()[1];
  for (int64_t first = 0; first < field.array.size(); first += per_object) {
    float* object = field.array.data<float>() + first;
    for (size_t i = 0; i < ends_.size(); i += 2) {
      std::swap_ranges(object + ends_[i] * stride, object + (ends_[i] + 1) * stride,
                       object + ends_[i + 1] * stride);
    }
  }
}

}  // namespace feedline
