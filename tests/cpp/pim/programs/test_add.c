// Adds a number to each byte. A job whose number is 255 faults.

#include <alloc.h>
#include <barrier.h>
#include <defs.h>
#include <mram.h>

#include "executors/pim/dpu/job.h"

// FL_STACK_BYTES 256

enum { kBlock = 256 };

typedef struct {
  FlJob places;
  uint32_t bytes;
  uint32_t addend;
} Job;

__host FlLaunch launch;
BARRIER_INIT(everyone, NR_TASKLETS);

int main(void) {
  __mram_ptr uint8_t* heap = DPU_MRAM_HEAP_POINTER;
  if (me() == 0) mem_reset();
  barrier_wait(&everyone);
  uint8_t* block = mem_alloc(kBlock);
  uint32_t next = launch.first_job;
  for (uint32_t count = 0; count < launch.job_count; ++count) {
    __dma_aligned Job job;
    mram_read(heap + next, &job, sizeof job);
    next += job.places.bytes;
    if (job.addend == 255) halt();
    for (uint32_t at = me() * kBlock; at < job.bytes; at += NR_TASKLETS * kBlock) {
      const uint32_t bytes = job.bytes - at < kBlock ? job.bytes - at : kBlock;
      // By way of the scratch, so that a test notices if that overlaps anything.
      mram_read(heap + job.places.input + at, block, bytes);
      mram_write(block, heap + job.places.scratch + at, bytes);
      mram_read(heap + job.places.scratch + at, block, bytes);
      for (uint32_t i = 0; i < bytes; ++i) block[i] += job.addend;
      mram_write(block, heap + job.places.output + at, bytes);
    }
    barrier_wait(&everyone);
  }
  return 0;
}
