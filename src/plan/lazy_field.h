#pragma once

#include <optional>
#include <variant>

#include "feedline/sample.h"
#include "plan/audio/chain.h"
#include "plan/chain.h"

namespace feedline {

/// How a batch evens out the shapes of one field.
struct BatchPadding {
  Fill fill;
  int multiple = 1;  ///< Of an image's sides, of audio's time, or else of the first axis.
};

struct PendingMatch;

enum class BoxFormat : uint8_t { kXYXY, kXYWH, kCXCYWH, kYXYX };

enum class Domain : uint8_t { kUnknown, kWaveform, kSpectrogram };

/// What is known of an audio field.
struct Signal {
  Domain domain = Domain::kUnknown;
  int sample_rate = 0;  ///< Or 0.
  bool fixed_rate = false;
};

/// The primitives that an image or a clip of audio has yet to go through, or nothing.
using PendingWork = std::variant<std::monostate, Chain, audio::Chain>;

/// A field on its way through the operators.
struct LazyField {
  Field field;
  /// Unless it is empty, this stands for the field's array, which is yet to be computed.
  PendingWork pending = {};
  /// If set, the CPU is to decode and do this many of the chain's steps, once the window is known
  /// that a GPU needs of them.
  std::optional<size_t> steps_for_cpu = std::nullopt;
  /// If set, the array is there, but is yet to be filled. Fields may share it.
  std::shared_ptr<PendingMatch> match = nullptr;
  // These follow from the operators alone, never from the data.
  bool fixed_size = false;
  bool fixed_channels = true;
  std::optional<BatchPadding> padding = std::nullopt;
  /// Set once a label has been made a distribution over the classes.
  std::optional<double> label_smoothing = std::nullopt;
  BoxFormat box_format = BoxFormat::kXYXY;
  /// For boxes or keypoints. Otherwise they are shares of the image's width and height.
  bool boxes_in_pixels = true;
  /// Whether a step has read the boxes in `box_format`, so that no other can be claimed for them.
  bool format_was_used = false;
  /// Whether the image has moved without it, so that it cannot become an annotation any more.
  bool missed_geometric_step = false;
  /// For a second image of which nothing says whether its values are classes.
  bool may_be_mask = false;
  /// Whether it was made from boxes, and can no longer move with the image.
  bool derived_from_boxes = false;
  Signal signal = {};

  /// Boxes or keypoints.
  bool has_points() const { return field.kind == Kind::kBoxes || field.kind == Kind::kKeypoints; }
  /// A mask for each object, as planes.
  bool is_mask_stack() const {
    return field.kind == Kind::kMask && field.ragged && field.layout == Layout::kCHW &&
           field.array.shape().size() == 3;
  }
  bool has_pixels() const { return field.kind == Kind::kImage || field.kind == Kind::kMask; }
  bool has_numbers() const { return !holds_strings(field.kind); }
  /// Whether it is an array or holds strings, which no geometric step moves.
  bool is_data() const { return field.kind == Kind::kArray || !has_numbers(); }

  /// Whether all samples have one shape, so that a batch holds them as one array as they are.
  bool is_stacked() const {
    if (padding || !has_numbers()) return false;
    return field.kind == Kind::kArray ? !field.ragged
                                      : fixed_size && fixed_channels && !is_mask_stack();
  }

  /// The chain, started from the array if need be.
  Chain& ensure_chain();
  /// The bytes, read now if they were left in their file.
  Array& bytes();

  /// Returns the pending work on an image, or null.
  Chain* chain() { return std::get_if<Chain>(&pending); }
  const Chain* chain() const { return std::get_if<Chain>(&pending); }
  /// Returns the pending work on audio, or null.
  audio::Chain* audio_chain() { return std::get_if<audio::Chain>(&pending); }
  const audio::Chain* audio_chain() const { return std::get_if<audio::Chain>(&pending); }

  bool is_pending() const { return !std::holds_alternative<std::monostate>(pending); }
  bool has_work() const;
  // Of the array, once it is computed.
  DType dtype() const;
  Shape shape() const;

  /// Does what is pending on `backend`, and leaves the chains open for more.
  void compute_so_far(Backend& backend);
  /// Runs the chain, if there is one, into `memory` or else into memory of its own.
  void compute(Backend& backend, std::shared_ptr<void> memory = nullptr);
  /// Takes what the chain has made elsewhere.
  void set_result(Array result);
};

using LazySample = Named<LazyField>;

}  // namespace feedline
