#include "ops/detection/after_map.h"

#include <algorithm>

#include "core/element.h"
#include "core/fail.h"
#include "core/field_names.h"

namespace feedline {
namespace {

bool has_same_values(const Array& a, const Array& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         std::ranges::equal(a.bytes(), b.bytes());
}

// Returns whether the function may have rewritten the points in another format. Boxes that start at
// the origin are the same in XYXY and XYWH, so their being unchanged proves nothing.
bool may_be_reformatted(const Array& before, const Array& after) {
  if (!has_same_values(before, after)) return true;
  for (int64_t i = 0; i + 1 < after.size(); i += 4) {
    if (load_element(after.data(), after.dtype(), i) != 0 ||
        load_element(after.data(), after.dtype(), i + 1) != 0)
      return false;
  }
  return true;
}

std::shared_ptr<const std::vector<int32_t>> mirrored_after(const Field& before,
                                                           const Field& after) {
  const Shape& shape = before.array.shape();
  const bool is_by_object =
      before.mirrored && shape.size() == 3 && std::ssize(*before.mirrored) != shape[1];
  // The function may have put the objects in another order.
  if (is_by_object && !has_same_values(before.array, after.array)) {
    return std::make_shared<const std::vector<int32_t>>();
  }
  return before.mirrored;
}

}  // namespace

void replace_value(LazyField& lazy, Field value) {
  const Field& before = lazy.field;
  const bool is_named_like_annotation =
      value.kind == Kind::kBoxes || value.kind == Kind::kKeypoints || value.kind == Kind::kMask;
  if (value.declared) {  // The value's own type says what it is.
    lazy.box_format = BoxFormat::kXYXY;
    lazy.boxes_in_pixels = true;
  } else if (before.declared && before.kind == Kind::kArray && is_named_like_annotation) {
    value = {.kind = Kind::kArray, .array = value.array, .ragged = before.ragged, .declared = true};
  } else if (lazy.has_points() && value.kind == before.kind) {
    const bool is_same = !may_be_reformatted(before.array, value.array);
    lazy.format_was_used = lazy.format_was_used && is_same;
    value.declared = before.declared && is_same;
  } else {
    value.declared = before.declared && (value.kind == before.kind || lazy.is_data());
  }
  if (value.kind == before.kind) {
    value.annotated_upright |= before.annotated_upright;
    value.annotated_as_stored |= before.annotated_as_stored;
    value.always_upright |= before.always_upright;
    value.mirrored = mirrored_after(before, value);
  }
  lazy.may_be_mask = lazy.may_be_mask && value.kind == Kind::kImage;
  lazy.field = std::move(value);
}

const LazyField* find_renamed(const LazySample& before, const Sample& after, const Field& value) {
  if (value.array.size() == 0) return nullptr;
  for (const auto& [name, lazy] : before) {
    if (after.find(name) == nullptr && has_same_values(lazy.field.array, value.array)) return &lazy;
  }
  return nullptr;
}

std::optional<Size> annotated_size(LazySample& sample, const std::string& name) {
  const auto is_image = [](const auto& entry) { return entry.second.field.kind == Kind::kImage; };
  const auto is_in_pixels = [](const auto& entry) {
    return entry.second.has_points() && entry.second.boxes_in_pixels;
  };
  const auto image = std::ranges::find_if(sample, is_image);
  if (image == sample.end() || image->first != name || std::ranges::none_of(sample, is_in_pixels)) {
    return std::nullopt;
  }
  return image->second.ensure_chain().type().size;
}

std::string stale_annotation_file(const LazySample& sample) {
  std::string stale;
  for (const auto& [name, lazy] : sample) {
    if (lazy.has_points() || lazy.field.kind == Kind::kMask) return "";
    if (!lazy.missed_geometric_step || lazy.has_numbers()) continue;
    const NameWords words(name);
    if (words.has({"json", "xml"}) || words.suggests_target()) stale = name;
  }
  return stale;
}

void refuse_stale_points(const std::string& stale, const LazySample& result) {
  if (stale.empty()) return;
  for (const auto& [name, lazy] : result) {
    if (!lazy.has_points()) continue;
    fail<ConfigError>(
        R"(Map: it makes "{0}" after the image has moved without "{1}"; put it before the steps that move the image, or if "{0}" does not come from "{1}", put Declare(plain="{1}") first)",
        name, stale);
  }
}

}  // namespace feedline
