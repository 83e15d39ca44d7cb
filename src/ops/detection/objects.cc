#include "ops/detection/objects.h"

#include <algorithm>

#include "core/element.h"
#include "core/field_names.h"
#include "core/rows.h"
#include "ops/detection/points.h"

namespace feedline {
namespace {

void keep_mirrored_rows(Field& field, std::span<const int64_t> kept) {
  const Shape& shape = field.array.shape();
  if (!field.mirrored || shape.size() != 3 || shape[0] < 2 ||
      std::ssize(*field.mirrored) != shape[0] * shape[1])
    return;
  std::vector<int32_t> rest;
  for (const int64_t row : kept) {
    const auto first = field.mirrored->begin() + row * shape[1];
    rest.insert(rest.end(), first, first + shape[1]);
  }
  field.mirrored =
      rest.empty() ? nullptr : std::make_shared<const std::vector<int32_t>>(std::move(rest));
}

// Returns the shape of `model` with no rows. An empty stack of masks takes its size from the image
// in `sample`.
Shape empty_shape(const LazyField& model, const LazySample& sample) {
  Shape shape = model.field.array.shape();
  shape[0] = 0;
  const LazyField* image = sample.find("image");
  if (model.is_mask_stack() && image != nullptr && image->field.kind == Kind::kImage) {
    const Shape& sides = image->field.array.shape();
    const size_t first = image->field.layout == Layout::kCHW && sides.size() == 3 ? 1 : 0;
    shape = {0, sides[first], sides[first + 1]};
  }
  return shape;
}

}  // namespace

bool is_empty_list(const Field& field) {
  return (field.kind == Kind::kTextList || field.kind == Kind::kArray) &&
         field.array.shape() == Shape{0};
}

bool is_per_object(std::string_view name, const LazyField& lazy) {
  if (std::ranges::count(kPerBoxFields, name) > 0) return true;
  const Field& field = lazy.field;
  const bool has_rows =
      is_string_list(field.kind) || (field.kind == Kind::kArray && !field.array.shape().empty());
  return has_rows && !field.declared && NameWords(name).suggests_per_object();
}

int64_t rows_of(LazyField& lazy) {
  if (lazy.is_mask_stack()) {
    return lazy.ensure_chain().has_separate_planes() ? lazy.ensure_chain().type().channels : -1;
  }
  if (is_string_list(lazy.field.kind)) return std::ssize(unpack_strings(lazy.field.array));
  const Shape& shape = lazy.field.array.shape();
  return lazy.has_numbers() && !lazy.has_pixels() && !shape.empty() ? shape[0] : -1;
}

void keep_rows(LazyField& lazy, std::span<const int64_t> kept) {
  Field& field = lazy.field;
  if (lazy.is_mask_stack()) {
    lazy.ensure_chain().keep_planes(kept);
  } else if (is_string_list(field.kind)) {
    const std::vector<std::string_view> all = unpack_strings(field.array);
    std::vector<std::string_view> rest;
    for (const int64_t row : kept) rest.push_back(all[row]);
    field.array = pack_strings(rest);
  } else {
    keep_mirrored_rows(field, kept);
    field.array = take_rows(field.array, kept);
  }
}

std::vector<bool> find_crowds(const LazySample& sample, int64_t count) {
  std::vector<bool> crowds(count);
  for (const auto& [name, lazy] : sample) {
    const Array& marks = lazy.field.array;
    if (lazy.field.kind != Kind::kArray || marks.shape() != Shape{count} ||
        marks.data() == nullptr || !NameWords(name).ends_in({"iscrowd", "crowd"}))
      continue;
    for (int64_t i = 0; i < count; ++i) {
      if (load_element(marks.data(), marks.dtype(), i) != 0) crowds[i] = true;
    }
  }
  return crowds;
}

bool has_objects(const LazySample& sample) {
  return std::ranges::any_of(sample, [](const auto& entry) {
    return entry.second.field.kind == Kind::kBoxes && entry.second.field.array.size() > 0;
  });
}

void add_empty_objects(LazySample& sample, const LazySample& model) {
  const auto follows_boxes = [](const LazySample::Entry& entry) {
    const auto& [name, lazy] = entry;
    return lazy.has_points() || lazy.is_mask_stack() || is_per_object(name, lazy);
  };
  const auto has_rows = [&](const LazySample::Entry& entry) {
    return follows_boxes(entry) && entry.second.field.array.size() > 0;
  };
  if (std::ranges::any_of(sample, has_rows)) return;
  for (const auto& entry : model) {
    const auto& [name, full] = entry;
    if (!follows_boxes(entry) || full.is_stacked() || full.field.array.shape().empty()) continue;
    const LazyField* own = sample.find(name);
    if (own != nullptr && !is_empty_list(own->field)) continue;
    LazyField empty = full;
    empty.field.array = Array(full.field.array.dtype(), empty_shape(full, sample));
    sample.set(name, std::move(empty));
  }
}

}  // namespace feedline
