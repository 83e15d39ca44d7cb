#pragma once

#include "executors/pim/dpu/frame.h"
#include "executors/pim/dpu/parameters/resample.h"

// A read starts and ends at a multiple of 8, so it takes up to 7 bytes more on each side.
enum { FL_ROW_BYTES = FL_STRIP_INPUTS + 16 };

/// One tasklet's buffers for part of a row. The planes are a fixed distance apart, so that one
/// pointer reaches all three.
typedef struct FL_DMA_ALIGNED {
  uint8_t planes[3 * FL_ROW_BYTES];
  /// Scratch space, first for the function that fills the planes and then for the one that reads
  /// them.
  uint8_t spare[3 * FL_STRIP_OUTPUTS];
} FlRowBuffers;

/// Loads the columns `x` of row `y` into the planes, and returns a pointer to the first. It loads
/// all channels of an image with three, and otherwise only `channel`.
typedef const uint8_t* FlRowSource(uint32_t channel, int32_t y, FlSpan x, FlRowBuffers* buffers);
