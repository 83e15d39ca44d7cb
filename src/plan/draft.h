#pragma once

#include <optional>

#include "core/fail.h"
#include "feedline/sample.h"
#include "plan/chain.h"

namespace feedline {

/// A field on its way through the operators.
struct Draft {
  Field field;
  /// If set, this stands for the field's array, which is yet to be computed.
  std::optional<Chain> chain = std::nullopt;
  // These follow from the operators alone, never from the data.
  bool fixed_size = false;
  bool fixed_channels = true;

  bool has_pixels() const { return field.kind == Kind::kImage || field.kind == Kind::kMask; }

  /// Whether a batch holds it as one array.
  bool is_stacked() const {
    return has_pixels() ? (fixed_size || field.uniform) && fixed_channels
                        : field.kind == Kind::kArray && !field.ragged;
  }

  /// The chain, started from the array if need be.
  Chain& pixels() {
    if (chain) return *chain;
    const Shape& shape = field.array.shape();
    const bool chw = field.layout == Layout::kCHW;
    if (shape.size() == 3 && shape[chw ? 0 : 2] > 4 && shape[chw ? 2 : 0] <= 4) {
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
