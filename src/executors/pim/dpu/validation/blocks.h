#pragma once

#include <alloc.h>
#include <barrier.h>
#include <defs.h>
#include <mram.h>

#include "executors/pim/dpu/job.h"

// The four programs in this folder do the work of PrIM benchmarks whose times on real DPUs are
// published. They are plain loops over blocks of 1,024 bytes, and must not be tuned.

enum { kBlockBytes = 1024, kBlockWords = kBlockBytes / 4 };

typedef struct {
  FlJob places;
  /// The bytes of a vector, a multiple of kBlockBytes, or the rows of a matrix, an even number.
  uint32_t size;
  /// The number of working tasklets, of bins or of columns, depending on the program.
  uint32_t argument;
} Job;

__host FlLaunch launch;
BARRIER_INIT(everyone, NR_TASKLETS);

static inline __mram_ptr uint8_t* mram_at(uint32_t offset) {
  return (__mram_ptr uint8_t*)DPU_MRAM_HEAP_POINTER + offset;
}

static inline Job begin(void) {
  __dma_aligned Job job;
  if (me() == 0) mem_reset();
  barrier_wait(&everyone);
  mram_read(mram_at(launch.first_job), &job, sizeof job);
  return job;
}
