#pragma once

#include <cstdint>

#include "backends/cpu/strip.h"

namespace feedline::cpu {

/// (byte / 255 - mean) / deviation in float32: ToTensor, then Normalize.
struct Scaling {
  float mean = 0;
  float deviation = 1;
};

/// Planes must have slack. Interleaved rows and float rows need none.
struct RowKernels {
  void (*split)(const uint8_t* pixels, int channels, uint8_t* planes, int64_t plane_stride,
                int width);
  void (*merge)(const uint8_t* planes, int64_t plane_stride, int channels, uint8_t* pixels,
                int width);
  void (*copy)(Strip in, Strip out, int channels, int width);
  void (*reverse)(const uint8_t* in, uint8_t* out, int width);
  /// With `bypass_cache`, call `flush` before another thread reads the result.
  void (*scale)(const uint8_t* in, Scaling scaling, float* out, int width, bool bypass_cache);
  void (*flush)();
  const char* target;
};

/// The kernels for this processor.
RowKernels row_kernels();

}  // namespace feedline::cpu
