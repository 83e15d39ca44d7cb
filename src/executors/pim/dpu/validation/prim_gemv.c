// Multiplies a uint32 matrix by a vector. The input is the vector, and then the rows.

#include "executors/pim/dpu/validation/blocks.h"

int main(void) {
  const Job job = begin();
  const uint32_t columns = job.argument;
  const uint32_t row_bytes = columns * sizeof(uint32_t);
  uint32_t* row = mem_alloc(kBlockBytes);
  uint32_t* vector = mem_alloc(kBlockBytes);
  // Two rows at a time, since a DMA writes at least 8 bytes.
  for (uint32_t first = 2 * me(); first < job.size; first += 2 * NR_TASKLETS) {
    __dma_aligned uint32_t sums[2];
    for (uint32_t which = 0; which < 2; ++which) {
      mram_read(mram_at(job.places.input + (1 + first + which) * row_bytes), row, kBlockBytes);
      mram_read(mram_at(job.places.input), vector, kBlockBytes);
      uint32_t sum = 0;
      for (uint32_t i = 0; i < columns; ++i) sum += row[i] * vector[i];
      sums[which] = sum;
    }
    mram_write(sums, mram_at(job.places.output + first * sizeof(uint32_t)), sizeof sums);
  }
  return 0;
}
