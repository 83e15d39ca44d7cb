#pragma once

#include "executors/pim/dpu/parameters/base.h"

/// The parameters of table.c. The tables follow them, with 256 values each.
typedef struct FL_DMA_ALIGNED {
  uint32_t height;
  uint32_t width;
  uint32_t channels;
  uint16_t value_shift;  ///< A value has 1 << value_shift bytes: 1, 2 or 4.
  uint16_t tables;       ///< One for all channels, or one for each.
} FlTable;
