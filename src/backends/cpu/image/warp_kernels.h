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

/// One coordinate of the points of a few rows. Each is its column's term plus its row's, and is at
/// most one fold away from being settled.
struct Coordinates {
  const int32_t* column_terms;
  int64_t stride;  ///< From one row's column terms to the next row's. 0 if they are the same.
  const int32_t* row_terms;
  int32_t lowest;
  int32_t highest;
};

/// For each point, its pixel in the texture, and how far past that it lies, in both 16-bit halves.
struct Taps {
  int32_t* offsets;
  int32_t* across;
  int32_t* down;
};

/// The taps of a row of a zoom. A group of outputs takes its inputs from one 16-byte load.
struct RowZoom {
  static constexpr int kGroup = 8;

  int width;
  const int32_t* starts;  ///< Of each group's load.
  const int16_t* before;  ///< Counted from that start, or -1 for the fill.
  const int16_t* after;
  const int16_t* gone;
};

struct RowPair {
  int above;
  int below;
  int16_t gone;
};

struct WarpKernels {
  using Sampler = void (*)(const Texture& texture, const Taps& taps, int width, const Strip& out);

  /// Writes `in` from row `y` on. It overruns each row by up to kRowSlack pixels.
  void (*interleave)(Strip in, int width, Texture texture, int y);
  /// As WarpAxis::unbounded for a perspective.
  void (*project)(const WarpAxis& axis, int y, Span columns, int32_t* out);
  /// Apart from sampling, where each load would otherwise wait long for its address. `rounding` is
  /// added to each coordinate once it is settled.
  void (*locate)(const Coordinates& xs, const Coordinates& ys, bool mirrors, int32_t rounding,
                 Size size, int32_t texture_stride, const Taps& taps);
  Sampler nearest;
  Sampler bilinear;
  Sampler bicubic;
  /// To and from words, whose strip counts its strides in bytes too.
  void (*zoom_across)(Strip in, Strip words, int channels, const RowZoom& zoom, Pixel fill);
  void (*zoom_down)(Strip words, Strip out, int channels, int width, const RowPair* pairs);
};

WarpKernels warp_kernels();

/// Null for a Warp that needs the general stage.
std::unique_ptr<Stage> make_zoom_stage(const Warp& warp, const StageSetup& setup);

}  // namespace feedline::cpu
