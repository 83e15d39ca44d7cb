#pragma once

#include "executors/pim/dpu/parameters/windows.h"

enum {  // NOLINT(performance-enum-size): C cannot choose
  FL_COLOR_GRAY,
  FL_COLOR_SATURATION,
  FL_COLOR_HUE,
};

typedef struct FL_DMA_ALIGNED {
  FlWindows windows;
  uint32_t change;
  int32_t amount;  ///< The channels of gray, the factor of saturation, or the turn of hue.
} FlColor;

enum {  // NOLINT(performance-enum-size): C cannot choose
  FL_LEVELS_EQUALIZE,
  FL_LEVELS_STRETCH,
  FL_LEVELS_CONTRAST,
};

/// The most pixels for which twice the sum of a plane fits 32 bits.
#define FL_MAX_LEVELS_PIXELS (1 << 23)

typedef struct FL_DMA_ALIGNED {
  FlWindows windows;
  uint32_t change;
  int32_t factor;  ///< The contrast factor.
} FlLevels;

typedef struct FL_DMA_ALIGNED {
  FlWindows windows;
  uint32_t out_channels;
  uint8_t sources[4];
  /// The box that is overwritten with `fill`, counted from the window's corner.
  FlSpan erased_y;
  FlSpan erased_x;
  uint8_t fill[4];
} FlPick;
