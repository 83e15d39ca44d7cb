#pragma once

#include "executors/pim/dpu/parameters/base.h"

enum {  // NOLINT(performance-enum-size): C cannot choose
  /// Rows are resampled across in strips of columns. One has at most so many inputs and outputs,
  /// and so many bytes of FlTaps.
  FL_STRIP_INPUTS = 560,
  FL_STRIP_OUTPUTS = 256,
  FL_STRIP_TAPS_BYTES = 6144,
  /// The most rows that make one row.
  FL_MAX_TAPS_DOWN = 224,
};

/// The inputs of one output. `count` weights of int16_t follow it.
typedef struct {
  uint16_t first;  ///< Within the input's window.
  uint16_t count;
} FlTaps;

typedef struct {
  int32_t in_extent;  ///< Of the whole image.
  int32_t out_extent;
  FlSpan in;  ///< The windows.
  FlSpan out;
  /// Where the FlTaps of `out` start, from the start of the parameters. If it is 0, the filter is
  /// bilinear and the DPU makes them.
  uint32_t table;
  uint16_t taps_bytes;  ///< From one FlTaps to the next. A multiple of 8.
  bool antialias;
  bool flip;
} FlResampleAxis;

typedef struct FL_DMA_ALIGNED {
  FlResampleAxis down;
  FlResampleAxis across;
  /// Where in the scratch memory the image lies between the two directions.
  uint32_t narrowed;
  uint16_t strip_outputs;  ///< A multiple of 8.
  uint8_t channels;
  /// How many planes of the output each channel fills. It turns gray to RGB.
  uint8_t copies;
} FlResample;
