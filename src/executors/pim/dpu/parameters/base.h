#pragma once

#include <stdbool.h>
#include <stdint.h>

// The headers in this folder say what follows an FlJob. The host and the programs both include
// them.

/// For a struct that DMA moves. It makes the size a multiple of 8 too.
#define FL_DMA_ALIGNED __attribute__((aligned(8)))

/// The coordinates from `begin` up to, but not including, `end`.
typedef struct {
  int32_t begin;
  int32_t end;
} FlSpan;
