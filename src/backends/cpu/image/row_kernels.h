#pragma once

#include <cstdint>

#include "backends/cpu/image/strip.h"

namespace feedline::cpu {

/// (byte / 255 - mean) / deviation in float32: ToTensor, then Normalize.
struct Scaling {
  float mean = 0;
  float deviation = 1;
};

/// Planar rows must be followed by kRowSlack spare bytes. Interleaved rows and float rows need
/// none.
struct RowKernels {
  /// Splits `out.rows` interleaved rows, which start `stride` bytes apart, into planes.
  void (*split)(const uint8_t* pixels, int64_t stride, Strip out, int channels, int width);
  /// Interleaves one row of each plane.
  void (*merge)(const uint8_t* planes, int64_t plane_stride, int channels, uint8_t* pixels,
                int width);
  void (*copy)(Strip in, Strip out, int channels, int width);
  void (*reverse)(Strip in, Strip out, int channels, int width);
  /// Converts the first plane to rows that start every `stride` floats. With `bypass_cache`, call
  /// `flush` before another thread reads the result.
  void (*scale)(Strip in, Scaling scaling, float* out, int64_t stride, int width,
                bool bypass_cache);
  void (*flush)();
};

/// Returns the kernels for this processor's instruction set.
RowKernels row_kernels();

}  // namespace feedline::cpu
