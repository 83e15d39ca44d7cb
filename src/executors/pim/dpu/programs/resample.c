// Resamples across and then down, with any filter, and flips.
// FL_STACK_BYTES 512

#include "executors/pim/dpu/resample/down.h"

static FlResample resample;
static union {
  FlAcrossMemory across;
  FlDownMemory down;
} memory;

static const uint8_t* read_row(uint32_t channel, int32_t y, FlSpan x, FlRowBuffers* buffers) {
  const FlImage in =
      fl_image(fl_job.input, fl_length(resample.down.in), fl_length(resample.across.in));
  uint32_t place = fl_row_place(&in, channel, y) + x.begin;
  const uint8_t* first = fl_read_unaligned(place, buffers->planes, fl_length(x));
  for (uint32_t c = 1; c < 3 && resample.channels == 3; ++c) {
    place += in.plane_bytes;
    fl_read_unaligned(place, buffers->planes + c * FL_ROW_BYTES, fl_length(x));
  }
  return first;
}

static void run(void) {
  fl_resample_across(&resample, read_row, &memory.across);
  fl_resample_down(&resample, &memory.down);
}

int main(void) { return fl_run_jobs(&resample, sizeof resample, run); }
