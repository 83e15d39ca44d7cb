#pragma once

#include <optional>
#include <variant>

#include "feedline/sample.h"
#include "plan/audio/chain.h"
#include "plan/chain.h"

namespace feedline {

/// How a batch pads one field, so that all its samples have the same shape.
struct BatchPadding {
  Fill fill;
  /// The padded size is rounded up to a multiple of this. It applies to an image's height and
  /// width, to audio's time axis, and otherwise to the first axis.
  int multiple = 1;
};

struct PendingMatch;

enum class BoxFormat : uint8_t { kXYXY, kXYWH, kCXCYWH, kYXYX };

enum class Domain : uint8_t { kUnknown, kWaveform, kSpectrogram };

/// What is known of an audio field.
struct Signal {
  Domain domain = Domain::kUnknown;
  int sample_rate = 0;  ///< 0 if the rate is unknown.
  /// Whether every sample has this rate.
  bool fixed_rate = false;
};

/// The primitives that an image or a clip of audio has yet to go through, or nothing.
using PendingWork = std::variant<std::monostate, Chain, audio::Chain>;

/// A field of a sample, together with the work that operators have queued on it but that no back
/// end has run yet.
struct LazyField {
  Field field;
  /// The queued work. While there is any, it describes the field's value, and `field.array` does
  /// not.
  PendingWork pending = {};
  /// If set, the CPU decodes the image and runs this many of the chain's steps before a GPU takes
  /// over. That is put off until the window that the GPU needs is known.
  std::optional<size_t> steps_for_cpu = std::nullopt;
  /// If set, the array is allocated, and this anchor match will fill it. Several fields may point
  /// to the same match.
  std::shared_ptr<PendingMatch> match = nullptr;
  // Whether all samples have the same size, and the same number of channels. Both follow from the
  // operators alone, never from the data.
  bool fixed_size = false;
  bool fixed_channels = true;
  std::optional<BatchPadding> padding = std::nullopt;
  /// Set once MixUp or CutMix has turned this label into a probability for each class.
  std::optional<double> label_smoothing = std::nullopt;
  BoxFormat box_format = BoxFormat::kXYXY;
  /// Whether boxes or keypoints are in pixels. If not, they are fractions of the image's width and
  /// height.
  bool boxes_in_pixels = true;
  /// Whether a step has already read the boxes as `box_format`. Declaring another format is then an
  /// error.
  bool format_was_used = false;
  /// Whether a geometric step has moved the image but not this field. Declaring the field to be an
  /// annotation is then an error, since it no longer lines up with the image.
  bool missed_geometric_step = false;
  /// Whether this second image might be a mask: nothing says whether its values are classes.
  bool may_be_mask = false;
  /// Whether the field was computed from the boxes, as MatchAnchors' targets are. It cannot move
  /// with the image, so a later geometric step is an error.
  bool derived_from_boxes = false;
  Signal signal = {};
  /// Whether the bytes are an unpacked JPEG from a prepared set, which is about to be decoded.
  bool is_unpacked = false;
  /// If set, the bytes are only the head of that file, and this has the rest.
  std::shared_ptr<const jpeg::UnpackedStorage> storage = nullptr;

  /// Returns whether the field holds boxes or keypoints.
  bool has_points() const { return field.kind == Kind::kBoxes || field.kind == Kind::kKeypoints; }
  /// Returns whether the field holds one mask for each object, with the shape (N, H, W).
  bool is_mask_stack() const {
    return field.kind == Kind::kMask && field.ragged && field.layout == Layout::kCHW &&
           field.array.shape().size() == 3;
  }
  bool has_pixels() const { return field.kind == Kind::kImage || field.kind == Kind::kMask; }
  bool has_numbers() const { return !holds_strings(field.kind); }
  /// Returns whether the field is a plain array or holds strings. Geometric steps move neither.
  bool is_data() const { return field.kind == Kind::kArray || !has_numbers(); }

  /// Returns whether all samples have the same shape, so that a batch stacks them without padding.
  bool is_stacked() const {
    if (padding || !has_numbers()) return false;
    return field.kind == Kind::kArray ? !field.ragged
                                      : fixed_size && fixed_channels && !is_mask_stack();
  }

  /// Returns the pending work on an image, after starting an empty chain from the array if there is
  /// none. Throws DataError if the array's shape is not that of an image in the field's layout.
  Chain& ensure_chain();
  /// Returns the field's bytes, after reading them if the source left them in their file.
  Array& bytes();

  /// Returns the pending work on an image, or null.
  Chain* chain() { return std::get_if<Chain>(&pending); }
  const Chain* chain() const { return std::get_if<Chain>(&pending); }
  /// Returns the pending work on audio, or null.
  audio::Chain* audio_chain() { return std::get_if<audio::Chain>(&pending); }
  const audio::Chain* audio_chain() const { return std::get_if<audio::Chain>(&pending); }

  bool is_pending() const { return !std::holds_alternative<std::monostate>(pending); }
  /// Returns whether a pending chain has anything to decode or any step to run.
  bool has_work() const;
  // The type and shape that the array will have once it is computed.
  DType dtype() const;
  Shape shape() const;

  /// Runs the pending work on `backend`, and keeps the chain so that later steps can append to it.
  /// A JPEG whose DCT scale is not chosen yet stays pending.
  void compute_so_far(Backend& backend);
  /// Runs all pending work on `backend`, and stores the result in `field.array`. It is written to
  /// `memory` if that is given.
  void compute(Backend& backend, std::shared_ptr<void> memory = nullptr);
  /// Stores the result of the pending work, however it was computed, and clears that work.
  void set_result(Array result);
};

using LazySample = Named<LazyField>;

}  // namespace feedline
