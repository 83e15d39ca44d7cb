#pragma once

#include "executors/pim/dpu/parameters/base.h"

enum {  // NOLINT(performance-enum-size): C cannot choose
  /// Rows are resampled horizontally in strips of columns. These limit a strip's inputs, its
  /// outputs and its bytes of FlTaps.
  FL_STRIP_INPUTS = 560,
  FL_STRIP_OUTPUTS = 256,
  FL_STRIP_TAPS_BYTES = 6144,
  /// The most input rows that contribute to one output row.
  FL_MAX_TAPS_DOWN = 224,
};

/// The inputs of one output. `count` weights of int16_t follow it.
typedef struct {
  uint16_t first;  ///< The first input, counted within the input's window.
  uint16_t count;
} FlTaps;

typedef struct {
  int32_t in_extent;  ///< The extents of the whole input and output.
  int32_t out_extent;
  FlSpan in;  ///< The windows of the input and of the output.
  FlSpan out;
  /// The offset of the FlTaps of `out`, from the start of the parameters. If it is 0, the filter is
  /// bilinear and the DPU computes the taps.
  uint32_t table;
  uint16_t taps_bytes;  ///< The distance between two FlTaps, a multiple of 8.
  bool antialias;
  bool flip;
} FlResampleAxis;

typedef struct FL_DMA_ALIGNED {
  FlResampleAxis down;
  FlResampleAxis across;
  /// The offset in the scratch area of the image after the horizontal pass.
  uint32_t narrowed;
  uint16_t strip_outputs;  ///< A multiple of 8.
  uint8_t channels;
  /// How many planes of the output each channel fills. 3 turns gray into RGB.
  uint8_t copies;
} FlResample;
