// Copies an input to its resident offset. The host can only write to the same offset on all the
// DPUs of a rank, and this lets each of them pack its resident inputs without gaps.

#include <defs.h>
#include <mram.h>

#include "executors/pim/dpu/job.h"

// FL_STACK_BYTES 256

enum { kBlockBytes = 2048 };

typedef struct {
  FlJob places;
  uint64_t bytes;
} Job;

__host FlLaunch launch;
static __dma_aligned uint8_t blocks[NR_TASKLETS][kBlockBytes];

int main(void) {
  __mram_ptr uint8_t* heap = DPU_MRAM_HEAP_POINTER;
  uint8_t* block = blocks[me()];
  uint32_t next = launch.first_job;
  for (uint32_t count = 0; count < launch.job_count; ++count) {
    __dma_aligned Job job;
    mram_read(heap + next, &job, sizeof job);
    next += job.places.bytes;
    const uint32_t end = (uint32_t)job.bytes;
    for (uint32_t at = me() * kBlockBytes; at < end; at += NR_TASKLETS * kBlockBytes) {
      const uint32_t bytes = end - at < kBlockBytes ? end - at : kBlockBytes;
      mram_read(heap + job.places.input + at, block, bytes);
      mram_write(block, heap + job.places.output + at, bytes);
    }
  }
  return 0;
}
