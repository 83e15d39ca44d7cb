#pragma once

#include <stdbool.h>
#include <stdint.h>

// The headers in this folder define the parameters that follow an FlJob. The host and the programs
// both include them.

/// Aligns a struct for DMA, which also makes its size a multiple of 8.
#define FL_DMA_ALIGNED __attribute__((aligned(8)))

/// The coordinates from `begin` up to, but not including, `end`.
typedef struct {
  int32_t begin;
  int32_t end;
} FlSpan;
