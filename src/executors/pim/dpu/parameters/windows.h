#pragma once

#include "executors/pim/dpu/parameters/base.h"

typedef struct {
  int32_t extent;  ///< The extent of the whole input.
  FlSpan in;       ///< The part of the input that is in MRAM.
  FlSpan out;      ///< The part of the output that is wanted.
} FlWindowAxis;

typedef struct {
  FlWindowAxis y;
  FlWindowAxis x;
  int32_t channels;  ///< The input's number of channels.
} FlWindows;
