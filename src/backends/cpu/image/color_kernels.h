#pragma once

#include <cstdint>

#include "backends/cpu/image/strip.h"

namespace feedline::cpu {

/// The sum, the minimum and the maximum of a plane.
struct PlaneSummary {
  int64_t sum;
  int low;
  int high;
};

/// Each kernel works on `in.rows` rows of `width` pixels. Its output may be one of its inputs.
struct ColorKernels {
  void (*look_up)(Strip in, Strip out, int channels, int width, const uint8_t* table);
  /// Strides of 0 make one row of `base` serve for all rows or channels.
  void (*blend)(Strip in, Strip base, Strip out, int channels, int width, int32_t factor);
  /// Converts three planes of RGB to one of luma.
  void (*luma)(Strip in, Strip out, int width);
  void (*turn_hue)(Strip in, Strip out, int width, int16_t turn);
  PlaneSummary (*summarize)(Strip in, int channel, int width);
};

ColorKernels color_kernels();

}  // namespace feedline::cpu
