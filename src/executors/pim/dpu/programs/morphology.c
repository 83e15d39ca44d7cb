// Dilates or erodes by a box: down, then across.
// FL_STACK_BYTES 512

#include "executors/pim/dpu/parameters/filters.h"
#include "executors/pim/dpu/pixels.h"

enum { CHUNK = 768, ROOM = CHUNK + 2 * FL_MAX_REACH + 24 };

static FlMorphology morphology;
static __dma_aligned uint8_t extremes[NR_TASKLETS][FL_MAX_REACH + ROOM];
static __dma_aligned uint8_t rows[NR_TASKLETS][ROOM];

FL_INLINE void keep(bool largest, const uint8_t* a, const uint8_t* b, int32_t count, uint8_t* out) {
  for (const uint8_t* end = a + count; a < end; a += 8, b += 8, out += 8) {
#pragma GCC unroll 8
    for (int32_t i = 0; i < 8; ++i) {
      out[i] = (uint8_t)(largest ? fl_max(a[i], b[i]) : fl_min(a[i], b[i]));
    }
  }
}

/// Takes the maximum or minimum of `a` and `b`, element by element. It rounds `count` up to a
/// multiple of 8. `out` may be `a`, and `b` may lie after it.
FL_OUT_OF_LINE void keep_extremes(const uint8_t* a, const uint8_t* b, int32_t count, uint8_t* out) {
  if (morphology.largest) {
    keep(true, a, b, count, out);
  } else {
    keep(false, a, b, count, out);
  }
}

static void make(const FlPiece* piece) {
  const int32_t height = morphology.height;
  const int32_t width = morphology.width;
  const FlSpan down = fl_widen((FlSpan){piece->y, piece->y + 1}, height / 2, (height - 1) / 2,
                               morphology.windows.y.extent);
  const FlSpan inside = fl_widen(piece->x, width / 2, (width - 1) / 2, morphology.windows.x.extent);
  const int32_t held = fl_length(inside);
  uint8_t* buffer = rows[me()];
  uint32_t place = fl_place_of(piece, down.begin, inside.begin);
  uint8_t* first = fl_read_unaligned(place, extremes[me()] + FL_MAX_REACH, held);
  for (int32_t y = down.begin + 1; y < down.end; ++y) {
    place += piece->pitch;
    keep_extremes(first, fl_read_unaligned(place, buffer, held), held, first);
  }

  // Repeating the edge changes no extreme.
  uint8_t* row = first - (inside.begin - (piece->x.begin - width / 2));
  const int32_t count = fl_length(piece->x);
  for (uint8_t* at = row; at < first; ++at) *at = *first;
  for (uint8_t* at = first + held; at < row + count + width - 1; ++at) *at = first[held - 1];

  // Each iteration doubles the run of pixels that a value covers. Two runs then cover the box.
  int32_t covered = 1;
  for (; 2 * covered < width; covered *= 2) {
    keep_extremes(row, row + covered, count + width - 2 * covered, row);
  }
  keep_extremes(row, row + width - covered, count, buffer);
  fl_write(buffer, piece->to, count);
}

static void run(void) {
  fl_for_pieces(&morphology.windows, morphology.windows.channels, CHUNK, make);
}

int main(void) { return fl_run_jobs(&morphology, sizeof morphology, run); }
