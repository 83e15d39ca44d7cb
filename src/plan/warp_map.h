#pragma once

#include <algorithm>
#include <cstdint>

#include "plan/primitives.h"

namespace feedline {

/// The limit for each side of a Warp's input and output, so that its coordinates fit 32 bits.
inline constexpr int kMaxWarpSide = 1 << 14;

/// A linear function of an output pixel's column and row, in float32.
struct FloatPlane {
  float per_column = 0;
  float per_row = 0;
  float offset = 0;

  constexpr float row_term(int y) const { return per_row * static_cast<float>(y) + offset; }
  constexpr float at(int y, int x) const {
    return per_column * static_cast<float>(x) + row_term(y);
  }
};

/// Computes one coordinate (x or y) of the input point that each output pixel of a Warp samples.
/// Every back end takes its coordinates from here. They have kBits fractional bits, and pixel
/// centres are at integers.
class WarpAxis {
 public:
  static constexpr int kBits = 15;
  static constexpr int kOne = 1 << kBits;
  /// In a perspective warp, a coordinate that is undefined, or this many pixels away or more,
  /// becomes -kHorizon.
  static constexpr float kHorizon = 32000;
  /// After `bound`, no filter tap lies more than this many pixels outside the image.
  static constexpr int kMargin = 4;

  static WarpAxis across(const Warp& warp, Size in) { return {warp, 0, in.width}; }
  static WarpAxis down(const Warp& warp, Size in) { return {warp, 1, in.height}; }

  /// In an affine warp, a coordinate is `column_term(x) + row_term(y)`, all in integers.
  bool is_affine() const { return is_affine_; }
  constexpr int64_t column_term(int x) const { return narrow(per_column_ * x); }
  constexpr int64_t row_term(int y) const { return narrow(per_row_ * y + offset_); }
  /// In a perspective warp, a coordinate is `numerator()` over `denominator()`.
  const FloatPlane& numerator() const { return numerator_; }
  const FloatPlane& denominator() const { return denominator_; }

  /// Returns the coordinate for output (y, x), which may lie far outside the image.
  constexpr int64_t unbounded(int y, int x) const {
    if (is_affine_) return column_term(x) + row_term(y);
    const float exact = numerator_.at(y, x) / denominator_.at(y, x);
    return static_cast<int32_t>((exact > -kHorizon && exact < kHorizon ? exact : -kHorizon) * kOne);
  }
  /// Returns a coordinate from `lowest()` to `highest()` that samples the same value under the
  /// warp's border.
  constexpr int32_t bound(int64_t coordinate) const {
    if (coordinate >= lowest_ && coordinate <= highest_) return static_cast<int32_t>(coordinate);
    const int64_t period = 2 * (int64_t{highest_} - lowest_);
    if (!mirrors_ || period == 0) return coordinate < lowest_ ? lowest_ : highest_;
    const int64_t phase = std::max(coordinate - lowest_, lowest_ - coordinate) % period;
    return static_cast<int32_t>(lowest_ + std::min(phase, period - phase));
  }
  constexpr int32_t at(int y, int x) const { return bound(unbounded(y, x)); }

  /// Returns whether `bound` reflects at the two ends. Otherwise it clamps.
  bool mirrors() const { return mirrors_; }
  int32_t lowest() const { return lowest_; }
  int32_t highest() const { return highest_; }

 private:
  static constexpr int kFineBits = 24;

  WarpAxis(const Warp& warp, size_t matrix_row, int extent);

  static constexpr int64_t narrow(int64_t fine) {
    return (fine + (1 << (kFineBits - kBits - 1))) >> (kFineBits - kBits);
  }

  bool is_affine_;
  bool mirrors_;
  int32_t lowest_;
  int32_t highest_;
  int64_t per_column_ = 0;
  int64_t per_row_ = 0;
  int64_t offset_ = 0;
  FloatPlane numerator_;
  FloatPlane denominator_;
};

}  // namespace feedline
