// A histogram of 12-bit values that are held as uint32, with one histogram for each tasklet.

#include "executors/pim/dpu/validation/blocks.h"

static uint32_t* histograms[NR_TASKLETS];

int main(void) {
  const Job job = begin();
  const uint32_t bins = job.argument;
  uint32_t* block = mem_alloc(kBlockBytes);
  uint32_t* counts = histograms[me()] = mem_alloc(bins * sizeof(uint32_t));
  for (uint32_t bin = 0; bin < bins; ++bin) counts[bin] = 0;
  for (uint32_t at = me() * kBlockBytes; at < job.size; at += NR_TASKLETS * kBlockBytes) {
    mram_read(mram_at(job.places.input + at), block, kBlockBytes);
    for (uint32_t i = 0; i < kBlockWords; ++i) ++counts[block[i] * bins >> 12];
  }
  barrier_wait(&everyone);
  for (uint32_t bin = me(); bin < bins; bin += NR_TASKLETS) {
    for (uint32_t other = 1; other < NR_TASKLETS; ++other) {
      histograms[0][bin] += histograms[other][bin];
    }
  }
  barrier_wait(&everyone);
  if (me() == 0) mram_write(counts, mram_at(job.places.output), bins * sizeof(uint32_t));
  return 0;
}
