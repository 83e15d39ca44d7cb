// A symmetric, separable filter: down, then across.
// FL_STACK_BYTES 512

#include "executors/pim/dpu/parameters/filters.h"
#include "executors/pim/dpu/pixels.h"

enum {
  CHUNK = 384,
  /// A chunk, plus room for the filter's reach, for alignment and for rounding up to 8.
  ROOM = CHUNK + 2 * FL_MAX_REACH + 16,
  VALUE_BITS = 5,
};

static FlBlur blur;
static __dma_aligned int16_t weights[2 * FL_MAX_REACH];
static __dma_aligned uint8_t rows[NR_TASKLETS][3][ROOM];
static int16_t sums[NR_TASKLETS][ROOM];

static const uint8_t* read_row(const FlPiece* piece, int32_t y, FlSpan span, uint8_t* buffer) {
  y = fl_border_source(y, blur.windows.y.extent, FL_BORDER_REFLECT);
  return fl_read_unaligned(fl_place_of(piece, y, span.begin), buffer, fl_length(span));
}

/// Blurs `span` of a row vertically. It rounds the span's length up to a multiple of 8.
FL_OUT_OF_LINE void blur_down(const FlPiece* piece, FlSpan span, int16_t* out) {
  const int16_t* end = out + fl_length(span);
  const uint8_t* centres = read_row(piece, piece->y, span, rows[me()][0]);
  const uint8_t* centre = centres;
  for (int16_t* sum = out; sum < end; sum += 8, centre += 8) {
#pragma GCC unroll 8
    for (int32_t i = 0; i < 8; ++i) sum[i] = (int16_t)(centre[i] << VALUE_BITS);
  }
  for (int32_t distance = 1; distance <= blur.down; ++distance) {
    const uint8_t* above = read_row(piece, piece->y - distance, span, rows[me()][1]);
    const uint8_t* below = read_row(piece, piece->y + distance, span, rows[me()][2]);
    const int32_t weight = weights[distance - 1];
    centre = centres;
    for (int16_t* sum = out; sum < end; sum += 8, centre += 8, above += 8, below += 8) {
#pragma GCC unroll 8
      for (int32_t i = 0; i < 8; ++i) {
        const int32_t product = mul16(above[i] + below[i] - 2 * centre[i], weight);
        sum[i] = (int16_t)(sum[i] + ((product + (1 << (14 - VALUE_BITS))) >> (15 - VALUE_BITS)));
      }
    }
  }
}

/// Blurs a row horizontally. It rounds `count` up to a multiple of 4.
FL_OUT_OF_LINE void blur_across(const int16_t* in, int32_t count, uint8_t* out) {
  const int16_t* first = weights + blur.down;
  const int16_t* last = first + blur.across;
  for (const uint8_t* end = out + count; out < end; out += 4, in += 4) {
    int32_t sum[4];
    int32_t twice[4];
#pragma GCC unroll 4
    for (int32_t i = 0; i < 4; ++i) {
      twice[i] = 2 * in[i];
      sum[i] = in[i] + (1 << (VALUE_BITS - 1));
    }
    const int16_t* left = in - 1;
    const int16_t* right = in + 1;
    for (const int16_t* weight = first; weight != last; ++weight, --left, ++right) {
#pragma GCC unroll 4
      for (int32_t i = 0; i < 4; ++i) {
        sum[i] += fl_times_fraction(left[i] + right[i] - twice[i], *weight);
      }
    }
#pragma GCC unroll 4
    for (int32_t i = 0; i < 4; ++i) out[i] = fl_to_byte(sum[i] >> VALUE_BITS);
  }
}

static void make(const FlPiece* piece) {
  const int32_t extent = blur.windows.x.extent;
  const int32_t reach = blur.across;
  const int32_t left = piece->x.begin - reach;
  const FlSpan inside = fl_widen(piece->x, reach, reach, extent);
  int16_t* row = sums[me()];
  blur_down(piece, inside, row + (inside.begin - left));
  for (int32_t x = left; x < inside.begin; ++x) {
    row[x - left] = row[fl_border_source(x, extent, FL_BORDER_REFLECT) - left];
  }
  for (int32_t x = inside.end; x < piece->x.end + reach; ++x) {
    row[x - left] = row[fl_border_source(x, extent, FL_BORDER_REFLECT) - left];
  }
  uint8_t* out = rows[me()][0];
  blur_across(row + reach, fl_length(piece->x), out);
  fl_write(out, piece->to, fl_length(piece->x));
}

static void run(void) {
  if (me() == 0) fl_read(fl_parameters_place + sizeof blur, weights, sizeof weights);
  fl_wait_for_all();
  fl_for_pieces(&blur.windows, blur.windows.channels, CHUNK, make);
}

int main(void) { return fl_run_jobs(&blur, sizeof blur, run); }
