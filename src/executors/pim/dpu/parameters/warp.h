#pragma once

#include "executors/pim/dpu/parameters/windows.h"

/// The fractional bits of a coordinate. It equals WarpAxis::kBits.
#define FL_WARP_BITS 15
/// The longest side of a tile of the output.
#define FL_WARP_TILE 16
/// The size of the buffer for the part of the input that one tile reads.
#define FL_WARP_PATCH_BYTES 1536

typedef struct {
  int32_t y;
  int32_t x;
} FlPoint;

/// The range into which coordinates are reflected or clamped.
typedef struct {
  int32_t lowest;
  int32_t highest;
} FlWarpLimits;

/// The parameters of warp.c. An FlPoint follows them for each row of the output window, and then
/// one for each column. A pixel samples the input at the sum of its row's and its column's points.
typedef struct FL_DMA_ALIGNED {
  FlWindows windows;
  FlWarpLimits y;
  FlWarpLimits x;
  int32_t tile_height;
  int32_t tile_width;  ///< A multiple of 8.
  uint16_t taps;       ///< The taps along each axis: 1, 2 or 4.
  uint16_t border;
  uint8_t fill[4];
} FlWarp;
