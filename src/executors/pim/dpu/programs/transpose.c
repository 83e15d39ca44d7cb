// Turns rows into columns.
// FL_STACK_BYTES 512

#include "executors/pim/dpu/parameters/transpose.h"

#include "executors/pim/dpu/frame.h"

/// DMA takes most of the time, and less with larger tiles.
enum { SIDE = 56 };

static FlTranspose transpose;
static __dma_aligned uint8_t tiles[NR_TASKLETS][SIDE * SIDE];
static __dma_aligned uint8_t outputs[NR_TASKLETS][SIDE];

static void turn_tile(uint32_t from, uint32_t in_pitch, int32_t height, int32_t width, uint32_t to,
                      uint32_t out_pitch) {
  uint8_t* tile = tiles[me()];
  uint8_t* out = outputs[me()];
  for (int32_t y = 0; y < height; ++y, from += in_pitch) fl_read(from, tile + y * SIDE, width);
  for (int32_t x = 0; x < width; ++x, to += out_pitch) {
#pragma GCC unroll 8
    for (int32_t y = 0; y < SIDE; ++y) out[y] = tile[y * SIDE + x];
    fl_write(out, to, height);
  }
}

static void run(void) {
  const FlImage in = fl_image(fl_job.input, transpose.height, transpose.width);
  const FlImage out = fl_image(fl_job.output, transpose.width, transpose.height);
  uint32_t number = 0;
  for (int32_t c = 0; c < transpose.channels; ++c) {
    for (int32_t top = 0; top < transpose.height; top += SIDE) {
      for (int32_t left = 0; left < transpose.width; left += SIDE) {
        if (number++ % NR_TASKLETS != me()) continue;
        turn_tile(fl_row_place(&in, c, top) + left, in.pitch, fl_min(SIDE, transpose.height - top),
                  fl_min(SIDE, transpose.width - left), fl_row_place(&out, c, left) + top,
                  out.pitch);
      }
    }
  }
}

int main(void) { return fl_run_jobs(&transpose, sizeof transpose, run); }
