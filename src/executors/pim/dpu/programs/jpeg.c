// Decodes a window of a JPEG.
// FL_STACK_BYTES 512

#include "executors/pim/dpu/jpeg/rows.h"
#include "executors/pim/dpu/jpeg/segments.h"

static FlJpegWindow window;
static union {
  FlSegmentsMemory segments;
  struct {
    FlTints tints;
    FlRowBuffers buffers[NR_TASKLETS];
  } rows;
} memory;

/// Moves `count` bytes to `to`, which is aligned and less than 8 bytes before them.
static void align_bytes(const uint8_t* from, uint8_t* to, int32_t count) {
  const uint32_t shift = 8 * ((uintptr_t)from % 4);
  const FlWord* in = (const FlWord*)(from - shift / 8);
  uint32_t low = *in;
  for (const uint8_t* end = to + count; to < end; to += 4) {
    const uint32_t high = *++in;
    *(FlWord*)to = low >> shift | high << 1 << (31 - shift);
    low = high;
  }
}

static void write_rows(void) {
  const int32_t height = fl_length(window.y);
  const int32_t width = fl_length(window.x);
  const FlImage out = fl_image(fl_job.output, height, width);
  FlRowBuffers* buffers = &memory.rows.buffers[me()];
  for (int32_t y = (int32_t)me(); y < height; y += NR_TASKLETS) {
    for (int32_t left = 0; left < width; left += FL_STRIP_INPUTS) {
      const FlSpan x = {left, fl_min(left + FL_STRIP_INPUTS, width)};
      const uint8_t* first = fl_jpeg_row(&window, &memory.rows.tints, y, x, buffers);
      const uint32_t offset = (uint32_t)(first - buffers->planes);
      uint32_t place = fl_row_place(&out, 0, y) + left;
      for (uint32_t c = 0; c < window.components; ++c) {
        uint8_t* plane = buffers->planes + c * FL_ROW_BYTES;
        if (offset != 0) align_bytes(plane + offset, plane, fl_length(x));
        for (uint32_t k = 0; k < window.copies; ++k, place += out.plane_bytes) {
          fl_write(plane, place, fl_length(x));
        }
      }
    }
  }
}

static void run(void) {
  fl_decode_segments(&window, &memory.segments);
  fl_prepare_tints(&memory.rows.tints);
  fl_wait_for_all();
  write_rows();
}

int main(void) { return fl_run_jobs(&window, sizeof window, run); }
