#pragma once

#include "executors/pim/dpu/parameters/base.h"

/// The parameters of transpose.c, which are the input's size.
typedef struct FL_DMA_ALIGNED {
  int32_t height;
  int32_t width;
  int32_t channels;
} FlTranspose;
