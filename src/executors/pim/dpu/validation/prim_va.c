// Adds two int32 vectors, which follow each other in the input.

#include "executors/pim/dpu/validation/blocks.h"

int main(void) {
  const Job job = begin();
  const uint32_t tasklets = job.argument;
  if (me() >= tasklets) return 0;
  int32_t* a = mem_alloc(kBlockBytes);
  int32_t* b = mem_alloc(kBlockBytes);
  for (uint32_t at = me() * kBlockBytes; at < job.size; at += tasklets * kBlockBytes) {
    mram_read(mram_at(job.places.input + at), a, kBlockBytes);
    mram_read(mram_at(job.places.input + job.size + at), b, kBlockBytes);
    for (uint32_t i = 0; i < kBlockWords; ++i) b[i] += a[i];
    mram_write(b, mram_at(job.places.output + at), kBlockBytes);
  }
  return 0;
}
