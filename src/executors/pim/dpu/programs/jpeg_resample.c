// Decodes a window of a JPEG, resamples it and flips it. RGB at full size never leaves WRAM.
// FL_STACK_BYTES 512

#include "executors/pim/dpu/jpeg/rows.h"
#include "executors/pim/dpu/jpeg/segments.h"
#include "executors/pim/dpu/resample/down.h"

static FlJpegResample parameters;
static union {
  FlSegmentsMemory segments;
  struct {
    FlTints tints;
    FlAcrossMemory across;
  } rows;
  FlDownMemory down;
} memory;

static const uint8_t* make_row(uint32_t channel, int32_t y, FlSpan x, FlRowBuffers* buffers) {
  (void)channel;
  return fl_jpeg_row(&parameters.window, &memory.rows.tints, y, x, buffers);
}

static void run(void) {
  fl_decode_segments(&parameters.window, &memory.segments);
  fl_prepare_tints(&memory.rows.tints);  // Loading the first strip's taps ends with a barrier.
  fl_resample_across(&parameters.resample, make_row, &memory.rows.across);
  fl_resample_down(&parameters.resample, &memory.down);
}

int main(void) { return fl_run_jobs(&parameters, sizeof parameters, run); }
