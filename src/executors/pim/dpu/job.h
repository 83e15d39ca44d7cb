#pragma once

#include <stdint.h>

// What the host and every DPU program agree on. Places are offsets from DPU_MRAM_HEAP_POINTER. They
// and all sizes are multiples of 8. No program has MRAM variables, so the heap survives a reload.

/// One pass over one sample. The pass's own parameters follow it.
typedef struct {
  uint32_t bytes;  ///< From here to the next job.
  uint32_t input;
  uint32_t output;
  uint32_t scratch;
} FlJob;

/// The `__host` variable "launch": the jobs that the program runs, in order.
typedef struct {
  uint32_t first_job;
  uint32_t job_count;
} FlLaunch;

/// An image in MRAM is a plane for each channel, and each row starts at a multiple of 8 bytes.
static inline uint32_t fl_row_pitch(uint32_t row_bytes) { return (row_bytes + 7U) & ~7U; }
