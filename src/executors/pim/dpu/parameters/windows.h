#pragma once

#include "executors/pim/dpu/parameters/base.h"

typedef struct {
  int32_t extent;  ///< Of the whole input.
  FlSpan in;       ///< The part of it that is in MRAM.
  FlSpan out;      ///< The part of the output that is wanted.
} FlWindowAxis;

typedef struct {
  FlWindowAxis y;
  FlWindowAxis x;
  int32_t channels;  ///< Of the input.
} FlWindows;
