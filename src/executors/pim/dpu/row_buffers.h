#pragma once

#include "executors/pim/dpu/frame.h"
#include "executors/pim/dpu/parameters/resample.h"

// A read starts and ends at a multiple of 8, so it takes up to 7 bytes more on each side.
enum { FL_ROW_BYTES = FL_STRIP_INPUTS + 16 };

/// One tasklet's room for a part of a row. The planes are a fixed distance apart, so that one
/// pointer reaches all three.
typedef struct FL_DMA_ALIGNED {
  uint8_t planes[3 * FL_ROW_BYTES];
  /// Whoever fills the planes may use this meanwhile, and whoever empties them after that.
  uint8_t spare[3 * FL_STRIP_OUTPUTS];
} FlRowBuffers;

/// Puts the columns `x` of row `y` in the planes, and returns where the first is. That is three
/// channels if there are three, and otherwise `channel` alone.
typedef const uint8_t* FlRowSource(uint32_t channel, int32_t y, FlSpan x, FlRowBuffers* buffers);
