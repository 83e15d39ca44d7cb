#pragma once

#include <attributes.h>
#include <barrier.h>
#include <defs.h>
#include <mram.h>

#include "executors/pim/dpu/job.h"
#include "executors/pim/dpu/parameters/base.h"

// The basis of every image program: the loop over its jobs, and DMA helpers. A `place` is an offset
// into the MRAM heap.

#define FL_INLINE static inline __attribute__((always_inline))
#define FL_OUT_OF_LINE static __attribute__((noinline, unused))
/// Marks a function that runs once per job or row. It is compiled for size, since IRAM is small.
#define FL_SELDOM static __attribute__((noinline, cold, unused))
/// Makes the compiler compute a variable here and as written. Folding it into later expressions
/// often takes more instructions, and on a DPU only the number of instructions matters.
#define FL_PIN(variable) __asm__("" : "+r"(variable))
#define FL_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define FL_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/// Types for reading and writing the bytes of a buffer several at a time.
typedef uint16_t __attribute__((may_alias)) FlHalf;
typedef uint32_t __attribute__((may_alias)) FlWord;

__host FlLaunch launch;
BARRIER_INIT(fl_barrier, NR_TASKLETS);

/// The current job, and the MRAM offset of its parameters.
static __dma_aligned FlJob fl_job;
static uint32_t fl_parameters_place;

FL_INLINE int32_t fl_min(int32_t a, int32_t b) { return a < b ? a : b; }
FL_INLINE int32_t fl_max(int32_t a, int32_t b) { return a > b ? a : b; }
FL_INLINE int32_t fl_length(FlSpan span) { return span.end - span.begin; }

/// Clamps to a byte. This costs one instruction if the value is already in range.
FL_INLINE uint8_t fl_to_byte(int32_t value) {
  FL_PIN(value);
  if (FL_UNLIKELY((uint32_t)value > 255)) {
    FL_PIN(value);
    value = ~value >> 31;
  }
  return (uint8_t)value;
}

FL_INLINE void fl_wait_for_all(void) { barrier_wait(&fl_barrier); }

/// Reads from MRAM. `place` and `to` must be multiples of 8. `bytes`, from 1 to 2048, is rounded up
/// to a multiple of 8.
FL_INLINE void fl_read(uint32_t place, void* to, uint32_t bytes) {
  mram_read((__mram_ptr uint8_t*)DPU_MRAM_HEAP_POINTER + place, to, fl_row_pitch(bytes));
}

/// Writes to MRAM, under the rules of fl_read. A row's pitch has room for the rounding.
FL_INLINE void fl_write(const void* from, uint32_t place, uint32_t bytes) {
  mram_write(from, (__mram_ptr uint8_t*)DPU_MRAM_HEAP_POINTER + place, fl_row_pitch(bytes));
}

/// Reads from any MRAM offset, and returns a pointer to the first byte. `buffer` needs room for
/// `bytes` + 7, rounded up to a multiple of 8.
FL_INLINE uint8_t* fl_read_unaligned(uint32_t place, uint8_t* buffer, uint32_t bytes) {
  fl_read(place & ~7U, buffer, bytes + place % 8);
  return buffer + place % 8;
}

/// The position and layout of an image in MRAM.
typedef struct {
  uint32_t place;
  uint32_t pitch;
  uint32_t plane_bytes;
} FlImage;

FL_INLINE FlImage fl_image(uint32_t place, uint32_t height, uint32_t row_bytes) {
  const FlImage image = {place, fl_row_pitch(row_bytes), height * fl_row_pitch(row_bytes)};
  return image;
}

FL_INLINE uint32_t fl_row_place(const FlImage* image, uint32_t channel, uint32_t y) {
  return image->place + channel * image->plane_bytes + y * image->pitch;
}

/// The body of `main`. For each job, it reads fl_job and `parameters`, and then every tasklet calls
/// `run`.
FL_INLINE int fl_run_jobs(void* parameters, uint32_t bytes, void (*run)(void)) {
  uint32_t place = launch.first_job;
  for (uint32_t left = launch.job_count; left > 0; --left) {
    if (me() == 0) {
      fl_parameters_place = place + sizeof(FlJob);
      fl_read(place, &fl_job, sizeof(FlJob));
      fl_read(fl_parameters_place, parameters, bytes);
      place += fl_job.bytes;
    }
    fl_wait_for_all();
    run();
    fl_wait_for_all();
  }
  return 0;
}
