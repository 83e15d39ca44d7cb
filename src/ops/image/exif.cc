#include "ops/image/exif.h"

#include <algorithm>
#include <array>

#include "core/element.h"
#include "core/fail.h"
#include "core/field_names.h"
#include "ops/detection/keypoint_pairs.h"
#include "ops/detection/points.h"
#include "ops/detection/undeclared_annotations.h"

namespace feedline {
namespace {

bool is_mirroring(int orientation) {
  return orientation == 2 || orientation == 4 || orientation == 5 || orientation == 7;
}

// Annotations belong to "image", or without one to the image that is decoded first.
bool owns_annotations(const LazySample& sample, const std::string& image) {
  return image == "image" || std::ranges::none_of(sample, [](const auto& entry) {
           const auto& [name, lazy] = entry;
           return name == "image" || (lazy.field.kind == Kind::kImage && !lazy.may_be_mask);
         });
}

// Returns whether boxes or keypoints reach past the stored image, but would fit if it were
// transposed.
bool fit_only_transposed(const LazyField& lazy, Size stored) {
  const Array& array = lazy.field.array;
  if (!lazy.has_points() || !lazy.boxes_in_pixels || array.shape().size() < 2) return false;
  const bool boxes = lazy.field.kind == Kind::kBoxes;
  const int64_t stride = array.shape().back();
  if (stride < (boxes ? 4 : 2)) return false;
  float right = 0;
  float bottom = 0;
  for (int64_t i = 0; i < array.size(); i += stride) {
    const auto at = [&](int k) {
      return static_cast<float>(load_element(array.data(), array.dtype(), i + k));
    };
    const Box box =
        boxes ? to_corners({at(0), at(1), at(2), at(3)}, lazy.box_format) : Box{0, 0, at(0), at(1)};
    right = std::max(right, box.right);
    bottom = std::max(bottom, box.bottom);
  }
  const auto fit = [&](int width, int height) {
    return right <= static_cast<float>(width + 1) && bottom <= static_cast<float>(height + 1);
  };
  return !fit(stored.width, stored.height) && fit(stored.height, stored.width);
}

}  // namespace

void turn_upright(Chain& chain, int orientation) {
  if (orientation >= 5) chain.append(Transpose{});
  // Orientations 5 to 8 are 1 to 4 after a transposition.
  const int flips = (orientation - 1) % 4;
  if (flips == 0) return;
  chain.append(
      Copy{.region = Rect::of(chain.type().size), .flip_y = flips >= 2, .flip_x = flips <= 2});
}

void turn_annotations(const Operator& step, LazySample& sample, const std::string& image,
                      const ImageHeader& header) {
  if (!owns_annotations(sample, image)) return;
  const bool moves = header.orientation != 1;
  for (const auto& [key, lazy] : sample) {
    if (key == image) continue;
    if (moves && lazy.may_be_mask) refuse_possible_mask(step, key);
    if (lazy.field.kind != Kind::kBytes || lazy.field.declared) continue;
    // A second photo has a tag of its own, by which its own decoder turns it.
    const std::optional<ImageHeader> other = moves ? image_file_header(lazy) : std::nullopt;
    if (is_annotation(sample, key, lazy) ||
        (other && other->size == header.size && other->orientation == 1)) {
      fail<ConfigError>(
          R"(DecodeImage: decode "{}" first, with DecodeMask, so that it turns too; or if it is upright already, pass exif="image_only")",
          key);
    }
  }
  check_unmoved_fields(step, sample, {});

  Chain turn(Array(DType::kUint8, {1, header.size.height, header.size.width}, nullptr),
             Layout::kCHW);
  turn_upright(turn, header.orientation);
  for (auto& [key, lazy] : sample) {
    // A second image may still be decoded later if nothing is turned, or if it has its own
    // orientation tag.
    if (lazy.field.kind == Kind::kBytes && !NameWords(key).suggests_classes()) {
      const std::optional<ImageHeader> other = image_file_header(lazy);
      if (other ? !moves || other->orientation != 1 : lazy.field.array.size() == 0) {
        lazy.missed_geometric_step = false;
      }
    }
    const std::array<int64_t, 2> sides{header.size.height, header.size.width};
    if (moves && lazy.field.kind == Kind::kArray && !lazy.field.declared &&
        !std::ranges::search(lazy.field.array.shape(), sides).empty()) {
      fail<ConfigError>(
          R"(DecodeImage: "{0}" has the image's size, but would not turn with it; put Declare(mask="{0}") or Declare(plain="{0}") first)",
          key);
    }
    const bool is_paired_image =
        moves && lazy.field.kind == Kind::kImage && lazy.ensure_chain().type().size == header.size;
    if ((lazy.field.kind == Kind::kMask || is_paired_image) && !lazy.field.annotated_upright) {
      turn_upright(lazy.ensure_chain(), header.orientation);
    }
    if (!lazy.has_points()) continue;
    prepare_points(step, key, lazy, header.size);
    if (is_mirroring(header.orientation)) swap_mirrored(lazy.field);
    finish_points(sample, lazy, turn.steps(), turn.type().size);
  }
}

void refuse_unknown_orientation(const LazySample& sample, const std::string& image,
                                const ImageHeader& header) {
  if (header.orientation == 1 || !owns_annotations(sample, image)) return;
  const bool keeps_size = header.orientation < 5 || header.size.height == header.size.width;
  for (const auto& [key, lazy] : sample) {
    if (key == image || (!lazy.chain() && lazy.field.array.size() == 0)) continue;
    if (keeps_size ? !is_annotation(sample, key, lazy) : !fit_only_transposed(lazy, header.size))
      continue;
    fail<DataError>(
        R"(DecodeImage: EXIF turns the image (orientation {}), and "{}" may be of the upright image or of the stored pixels; say which by putting Declare(annotated_upright=True) or Declare(annotated_upright=False) first)",
        header.orientation, key);
  }
}

}  // namespace feedline
