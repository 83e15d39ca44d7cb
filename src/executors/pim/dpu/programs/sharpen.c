// Blends each pixel with a mean of its neighbours.
// FL_STACK_BYTES 512

#include "executors/pim/dpu/parameters/filters.h"
#include "executors/pim/dpu/pixels.h"

enum { CHUNK = 512, ROOM = CHUNK + 32 };

static FlSharpen sharpen;
static FlBlendTable table;
static __dma_aligned uint8_t inputs[NR_TASKLETS][3][ROOM];
static __dma_aligned uint8_t outputs[NR_TASKLETS][CHUNK];

/// Divides by 13 and rounds. It is exact for every sum of 13 bytes.
FL_INLINE int32_t rounded_thirteenth(int32_t sum) { return (sum + 6) * 5042 >> 16; }

/// Sharpens a row. It rounds `count` up to a multiple of 8, and reads one pixel on either side.
FL_OUT_OF_LINE void sharpen_row(const uint8_t* above, const uint8_t* centre, const uint8_t* below,
                                int32_t count, uint8_t* out) {
  int32_t left = above[-1] + centre[-1] + below[-1];
  int32_t value = centre[0];
  int32_t middle = above[0] + value + below[0];
  for (const uint8_t* end = out + count; out < end; out += 8, above += 8, centre += 8, below += 8) {
#pragma GCC unroll 8
    for (int32_t i = 0; i < 8; ++i) {
      const int32_t next = centre[i + 1];
      const int32_t right = above[i + 1] + next + below[i + 1];
      out[i] = fl_blend(&table, rounded_thirteenth(left + middle + right + 4 * value), value);
      left = middle;
      middle = right;
      value = next;
    }
  }
}

static void make(const FlPiece* piece) {
  const int32_t extent = sharpen.windows.x.extent;
  const FlSpan inside = fl_widen(piece->x, 1, 1, extent);
  const int32_t count = fl_length(piece->x);
  const bool is_edge = piece->y == 0 || piece->y == sharpen.windows.y.extent - 1;
  const uint8_t* rows[3];
  for (int32_t i = 0; i < 3; ++i) {
    const uint32_t place = fl_place_of(piece, is_edge ? piece->y : piece->y - 1 + i, inside.begin);
    rows[i] = fl_read_unaligned(place, inputs[me()][i] + 8, fl_length(inside)) +
              (piece->x.begin - inside.begin);
  }
  uint8_t* out = outputs[me()];
  if (is_edge) {
    for (int32_t i = 0; i < count; ++i) out[i] = rows[1][i];
  } else {
    sharpen_row(rows[0], rows[1], rows[2], count, out);
    if (piece->x.begin == 0) out[0] = rows[1][0];
    if (piece->x.end == extent) out[count - 1] = rows[1][count - 1];
  }
  fl_write(out, piece->to, count);
}

static void run(void) {
  fl_fill_blend_table(&table, sharpen.factor);
  fl_wait_for_all();
  fl_for_pieces(&sharpen.windows, sharpen.windows.channels, CHUNK, make);
}

int main(void) { return fl_run_jobs(&sharpen, sizeof sharpen, run); }
