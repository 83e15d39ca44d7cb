#pragma once

#include <stdint.h>

// The interface between the host and every DPU program. Addresses are offsets from
// DPU_MRAM_HEAP_POINTER, and they and all sizes are multiples of 8. No program has MRAM variables,
// so the heap survives when another program is loaded.

/// One pass over one sample. The pass's own parameters follow it.
typedef struct {
  uint32_t bytes;  ///< The distance from the start of this job to the next.
  uint32_t input;
  uint32_t output;
  uint32_t scratch;
} FlJob;

/// The `__host` variable "launch": the jobs that the program runs, in order.
typedef struct {
  uint32_t first_job;
  uint32_t job_count;
} FlLaunch;

/// Returns the distance between rows of an image in MRAM. An image has a plane for each channel,
/// and each row starts at a multiple of 8 bytes.
static inline uint32_t fl_row_pitch(uint32_t row_bytes) { return (row_bytes + 7U) & ~7U; }
