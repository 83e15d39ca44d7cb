// Copies the chosen channels, and may overwrite a box in them.
// FL_STACK_BYTES 512

#include <string.h>

#include "executors/pim/dpu/parameters/color.h"
#include "executors/pim/dpu/pixels.h"

enum { CHUNK = 2048 };

static FlPick pick;
static __dma_aligned uint8_t buffers[NR_TASKLETS][CHUNK];

static void make(const FlPiece* piece) {
  const FlWindows* windows = &pick.windows;
  const int32_t count = fl_length(piece->x);
  const int32_t y = piece->y - windows->y.out.begin;
  const int32_t left = piece->x.begin - windows->x.out.begin;
  const uint32_t row = pick.sources[piece->channel] * fl_length(windows->y.in) + y;
  uint8_t* buffer = buffers[me()];
  fl_read(fl_job.input + row * piece->pitch + left, buffer, count);
  const int32_t begin = fl_max(pick.erased_x.begin - left, 0);
  const int32_t end = fl_min(pick.erased_x.end - left, count);
  if (y >= pick.erased_y.begin && y < pick.erased_y.end && begin < end) {
    memset(buffer + begin, pick.fill[piece->channel], end - begin);
  }
  fl_write(buffer, piece->to, count);
}

static void run(void) { fl_for_pieces(&pick.windows, pick.out_channels, CHUNK, make); }

int main(void) { return fl_run_jobs(&pick, sizeof pick, run); }
