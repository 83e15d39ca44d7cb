#pragma once

#include <cstdint>

#include "backends/cpu/image/strip.h"
#include "plan/warp_map.h"

namespace feedline::cpu {

/// An image with four bytes a pixel, so that one load takes all channels of two neighbours. It has
/// a margin of WarpAxis::kMargin on every side.
struct Texture {
  uint32_t* origin;
  int32_t stride;
  int channels;

  uint32_t* row(int y) const { return origin + int64_t{y} * stride; }
};

/// Rows of points are padded to a multiple of this.
inline constexpr int kPointGroup = 32;

/// One coordinate (x or y) of the input points for a few output rows. Each is its column's term
/// plus its row's term, and needs at most one reflection to come within bounds.
struct Coordinates {
  const int32_t* column_terms;
  int64_t stride;  ///< The distance between two rows' column terms, or 0 if all rows use the same.
  const int32_t* row_terms;
  int32_t lowest;
  int32_t highest;
};

/// For each point, the offset of its pixel in the texture, and the fractions of a pixel by which it
/// lies to the right and below. Each fraction is repeated in both 16-bit halves.
struct Taps {
  int32_t* offsets;
  int32_t* across;
  int32_t* down;
};

/// The horizontal taps of a zoom. Each group of outputs takes its inputs from one 16-byte load.
struct RowZoom {
  static constexpr int kGroup = 8;

  int width;
  const int32_t* starts;  ///< Where each group's load starts.
  /// Each output's left input, counted from its group's start, or -1 for the fill.
  const int16_t* before;
  const int16_t* after;     ///< Each output's right input, likewise.
  const int16_t* fraction;  ///< The weight of the right input.
};

/// The two inputs of one bilinear output along an axis, each -1 for the fill, and the weight of the
/// second.
struct TapPair {
  int before;
  int after;
  int16_t fraction;
};

struct WarpKernels {
  using Sampler = void (*)(const Texture& texture, const Taps& taps, int width, const Strip& out);

  /// Copies `in` to the texture, from row `y` on. It overruns each row by up to kRowSlack pixels.
  void (*interleave)(Strip in, int width, Texture texture, int y);
  /// Computes `WarpAxis::unbounded` for one row of a perspective warp.
  void (*project)(const WarpAxis& axis, int y, Span columns, int32_t* out);
  /// Turns coordinates into taps. This is a separate loop from sampling, whose loads would
  /// otherwise wait for their addresses. `rounding` is added to each coordinate after it is
  /// bounded.
  void (*locate)(const Coordinates& xs, const Coordinates& ys, bool mirrors, int32_t rounding,
                 Size size, int32_t texture_stride, const Taps& taps);
  Sampler nearest;
  Sampler bilinear;
  Sampler bicubic;
  /// A zoom's horizontal pass writes 16-bit `words`, and its vertical pass reads them. Their
  /// strip's strides are still in bytes.
  void (*zoom_across)(Strip in, Strip words, int channels, const RowZoom& zoom, Pixel fill);
  void (*zoom_down)(Strip words, Strip out, int channels, int width, const TapPair* pairs);
};

WarpKernels warp_kernels();

/// Returns a faster stage for a bilinear Warp that only scales and shifts, or null if the warp
/// needs the general stage.
std::unique_ptr<Stage> make_zoom_stage(const Warp& warp, const StageSetup& setup);

}  // namespace feedline::cpu
