#pragma once

#include <optional>

#include "core/fail.h"
#include "feedline/sample.h"
#include "plan/chain.h"

namespace feedline {

/// How a batch evens out the shapes of one field.
struct BatchPadding {
  Fill fill;
  int multiple = 1;  ///< Of an image's sides, or else of the first axis.
};

enum class BoxFormat : uint8_t { kXYXY, kXYWH, kCXCYWH };

/// A field on its way through the operators.
struct Draft {
  Field field;
  /// If set, this stands for the field's array, which is yet to be computed.
  std::optional<Chain> chain = std::nullopt;
  // These follow from the operators alone, never from the data.
  bool fixed_size = false;
  bool fixed_channels = true;
  std::optional<BatchPadding> padding = std::nullopt;
  /// Set once a label has been made a distribution over the classes.
  std::optional<double> label_smoothing = std::nullopt;
  BoxFormat box_format = BoxFormat::kXYXY;
  bool boxes_in_pixels = true;

  /// Boxes or keypoints.
  bool has_points() const { return field.kind == Kind::kBoxes || field.kind == Kind::kKeypoints; }
  /// A mask for each object, as planes.
  bool is_mask_stack() const {
    return field.kind == Kind::kMask && field.ragged && field.layout == Layout::kCHW &&
           field.array.shape().size() == 3;
  }
  bool has_pixels() const { return field.kind == Kind::kImage || field.kind == Kind::kMask; }
  bool has_numbers() const { return !holds_strings(field.kind); }

  /// Whether all samples have one shape, so that a batch holds them as one array as they are.
  bool is_stacked() const {
    if (padding || !has_numbers()) return false;
    return field.kind == Kind::kArray ? !field.ragged
                                      : fixed_size && fixed_channels && !is_mask_stack();
  }

  /// The chain, started from the array if need be.
  Chain& pixels() {
    if (chain) return *chain;
    const Shape& shape = field.array.shape();
    const bool chw = field.layout == Layout::kCHW;
    if (!is_mask_stack() && shape.size() == 3 && shape[chw ? 0 : 2] > 4 &&
        shape[chw ? 2 : 0] <= 4) {
      fail<DataError>("an image of shape ({}, {}, {}) must be {} here; transpose it", shape[0],
                      shape[1], shape[2], chw ? "CHW" : "HWC");
    }
    return chain.emplace(field.array, field.layout);
  }

  /// Runs the chain, if there is one, into `memory` or else into memory of its own.
  void compute(Backend& backend, std::shared_ptr<void> memory = nullptr) {
    if (!chain) return;
    const DType dtype = chain->type().dtype;
    field.array =
        memory ? Array(dtype, chain->shape(), std::move(memory)) : Array(dtype, chain->shape());
    field.layout = chain->layout();
    backend.run(*chain, field.array);
    chain.reset();
  }
};

using DraftSample = Named<Draft>;

}  // namespace feedline
