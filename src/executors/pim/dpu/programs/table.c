// Replaces each byte by a value from its channel's table.
// FL_STACK_BYTES 512

#include "executors/pim/dpu/parameters/table.h"

#include "executors/pim/dpu/frame.h"

enum { CHUNK = 512, MAX_CHANNELS = 4, MAX_VALUE_BYTES = 4 };

static FlTable table;
static __dma_aligned uint8_t values[MAX_CHANNELS][256 * MAX_VALUE_BYTES];
static __dma_aligned uint8_t inputs[NR_TASKLETS][CHUNK];
static __dma_aligned uint8_t outputs[NR_TASKLETS][CHUNK * MAX_VALUE_BYTES];

/// Looks up `count` bytes in the table `from`. It rounds `count` up to a multiple of 8.
FL_INLINE void look_up(const uint8_t* in, int32_t count, const uint8_t* from, uint32_t bytes,
                       uint8_t* out) {
  for (const uint8_t* end = in + count; in < end; in += 8, out += 8 * bytes) {
#pragma GCC unroll 8
    for (uint32_t i = 0; i < 8; ++i) {
      if (bytes == 1) out[i] = from[in[i]];
      if (bytes == 2) ((FlHalf*)out)[i] = ((const FlHalf*)from)[in[i]];
      if (bytes == 4) ((FlWord*)out)[i] = ((const FlWord*)from)[in[i]];
    }
  }
}

static void convert_row(uint32_t from, const uint8_t* row_values, uint32_t to) {
  uint8_t* in = inputs[me()];
  uint8_t* out = outputs[me()];
  const uint32_t shift = table.value_shift;
  for (uint32_t left = 0; left < table.width; left += CHUNK) {
    const int32_t count = fl_min(CHUNK, (int32_t)(table.width - left));
    fl_read(from + left, in, count);
    if (shift == 0) look_up(in, count, row_values, 1, out);
    if (shift == 1) look_up(in, count, row_values, 2, out);
    if (shift == 2) look_up(in, count, row_values, 4, out);
    fl_write(out, to + (left << shift), count << shift);
  }
}

static void run(void) {
  const uint32_t table_bytes = 256U << table.value_shift;
  if (me() < table.tables) {
    fl_read(fl_parameters_place + sizeof table + me() * table_bytes, values[me()], table_bytes);
  }
  fl_wait_for_all();

  const FlImage in = fl_image(fl_job.input, table.height, table.width);
  const FlImage out = fl_image(fl_job.output, table.height, table.width << table.value_shift);
  for (uint32_t y = me(); y < table.height; y += NR_TASKLETS) {
    uint32_t from = fl_row_place(&in, 0, y);
    uint32_t to = fl_row_place(&out, 0, y);
    for (uint32_t c = 0; c < table.channels; ++c, from += in.plane_bytes, to += out.plane_bytes) {
      convert_row(from, values[table.tables > 1 ? c : 0], to);
    }
  }
}

int main(void) { return fl_run_jobs(&table, sizeof table, run); }
