#pragma once

#include "executors/pim/dpu/parameters/base.h"

/// The values of feedline::Border, in the same order.
enum {  // NOLINT(performance-enum-size): C cannot choose
  FL_BORDER_CONSTANT,
  FL_BORDER_EDGE,
  FL_BORDER_REFLECT,
  FL_BORDER_SYMMETRIC,
};

typedef struct {
  /// The extent of the whole image, which the border surrounds.
  int32_t extent;
  /// The part of the image that is in MRAM.
  FlSpan held;
  /// The coordinates that the output copies, before it is flipped. They may lie outside the image.
  FlSpan taken;
  uint32_t flip;
} FlCopyAxis;

typedef struct FL_DMA_ALIGNED {
  FlCopyAxis y;
  FlCopyAxis x;
  uint16_t channels;
  uint16_t border;
  uint8_t fill[4];
} FlCopy;
