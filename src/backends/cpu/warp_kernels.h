#pragma once

#include <cstdint>

#include "backends/cpu/strip.h"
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

/// One coordinate of the points of a row. Each is its column's term plus the row's, and is at most
/// one fold away from being settled.
struct RowOfPoints {
  const int32_t* column_terms;
  int32_t row_term;
  int32_t lowest;
  int32_t highest;
};

/// Arrays of coordinates have room for this many more than a row needs.
inline constexpr int kPointSlack = 8;

struct WarpKernels {
  using Sampler = void (*)(Texture texture, RowOfPoints xs, RowOfPoints ys, bool mirrors, int width,
                           uint8_t* out, int64_t plane_stride);

  /// Writes `in` from row `y` on. It overruns each row by up to kRowSlack pixels.
  void (*interleave)(Strip in, int width, Texture texture, int y);
  /// As WarpAxis::unsettled for a perspective.
  void (*project)(const WarpAxis& axis, int y, Span columns, int32_t* out);
  Sampler nearest;
  Sampler bilinear;
  Sampler bicubic;
};

WarpKernels warp_kernels();

}  // namespace feedline::cpu
