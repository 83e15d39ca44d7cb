#pragma once

#include "executors/pim/dpu/parameters/windows.h"

/// As WarpAxis::kBits.
#define FL_WARP_BITS 15
/// The longest side of a tile of the output.
#define FL_WARP_TILE 16
/// The room for the part of the input that a tile takes.
#define FL_WARP_PATCH_BYTES 1536

typedef struct {
  int32_t y;
  int32_t x;
} FlPoint;

/// Where coordinates are folded or clamped.
typedef struct {
  int32_t lowest;
  int32_t highest;
} FlWarpLimits;

/// An FlPoint follows for each row of the output window, and then one for each column. A pixel
/// takes the input at the sum of its two.
typedef struct FL_DMA_ALIGNED {
  FlWindows windows;
  FlWarpLimits y;
  FlWarpLimits x;
  int32_t tile_height;
  int32_t tile_width;  ///< A multiple of 8.
  uint16_t taps;       ///< Along each axis: 1, 2 or 4.
  uint16_t border;
  uint8_t fill[4];
} FlWarp;
