#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plan/bilinear.h"
#include "plan/primitives.h"

namespace feedline {

/// Weights for uint8 images have this many fractional bits.
inline constexpr int kWeightBits = FL_WEIGHT_BITS;

/// One axis of a Resample: which inputs make each output, and with what weights. Every back end
/// takes its weights from here. The geometry and the filters are those of Pillow.
class ResampleAxis {
 public:
  ResampleAxis(const Resample& resample, int in_extent, Trim trim, int out_extent);

  static ResampleAxis down(const Resample& resample, Size in) {
    return {resample, in.height, resample.trim_y, resample.size.height};
  }
  static ResampleAxis across(const Resample& resample, Size in) {
    return {resample, in.width, resample.trim_x, resample.size.width};
  }

  /// Returns the inputs of output `at`. Neither end decreases as `at` grows.
  Span taps(int at) const;
  Span needed(Span output) const { return {taps(output.begin).begin, taps(output.end - 1).end}; }

  /// Writes a weight for each of `taps(at)`. They sum to 1.
  void weights(int at, std::span<double> out) const;
  /// Writes the fixed-point weights for uint8. They sum to exactly 2^kWeightBits, which keeps flat
  /// areas flat. `taps` must be `taps(at)`, and `scratch` at least as long.
  void fixed_weights(int at, Span taps, std::span<double> scratch, int16_t* out) const;

  /// Whether plan/bilinear.h defines the taps and the fixed weights.
  bool is_plain_bilinear() const { return plain_bilinear_; }
  /// Returns the number of input pixels for each output pixel.
  double step() const { return step_; }

 private:
  FlTriangle triangle(int at) const { return fl_triangle(in_extent_, out_extent_, antialias_, at); }
  double center(int at) const { return start_ + (at + 0.5) * step_; }
  Span reach(int at) const;
  double kernel(double distance) const;

  Filter filter_;
  bool antialias_;
  bool plain_bilinear_;
  int in_extent_;
  int out_extent_;
  double start_;
  double step_;
  double inverse_stretch_;
  double support_;
  std::vector<int> nearest_;
};

}  // namespace feedline
