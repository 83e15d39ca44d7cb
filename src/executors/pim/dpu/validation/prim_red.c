// Sums an int64 vector.

#include "executors/pim/dpu/validation/blocks.h"

static __dma_aligned int64_t sums[NR_TASKLETS];

int main(void) {
  const Job job = begin();
  int64_t* block = mem_alloc(kBlockBytes);
  int64_t sum = 0;
  for (uint32_t at = me() * kBlockBytes; at < job.size; at += NR_TASKLETS * kBlockBytes) {
    mram_read(mram_at(job.places.input + at), block, kBlockBytes);
    for (uint32_t i = 0; i < kBlockBytes / 8; ++i) sum += block[i];
  }
  sums[me()] = sum;
  barrier_wait(&everyone);
  if (me() != 0) return 0;
  for (uint32_t other = 1; other < NR_TASKLETS; ++other) sums[0] += sums[other];
  mram_write(sums, mram_at(job.places.output), 8);
  return 0;
}
