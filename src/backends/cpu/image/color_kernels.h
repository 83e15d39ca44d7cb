#pragma once

#include <cstdint>

#include "backends/cpu/image/strip.h"

namespace feedline::cpu {

/// What one pass over a plane finds.
struct PlaneSummary {
  int64_t sum;
  int low;
  int high;
};

/// Each works on `in.rows` rows of `width`. The output may be one of the inputs.
struct ColorKernels {
  void (*look_up)(Strip in, Strip out, int channels, int width, const uint8_t* table);
  /// Strides of 0 make one row of `base` serve for all rows or channels.
  void (*blend)(Strip in, Strip base, Strip out, int channels, int width, int32_t factor);
  /// From three planes to one.
  void (*luma)(Strip in, Strip out, int width);
  void (*turn_hue)(Strip in, Strip out, int width, int16_t turn);
  PlaneSummary (*summarize)(Strip in, int channel, int width);
};

ColorKernels color_kernels();

}  // namespace feedline::cpu
