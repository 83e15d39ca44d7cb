#pragma once

#include "executors/pim/dpu/frame.h"
#include "executors/pim/dpu/multiply.h"
#include "executors/pim/dpu/parameters/copy.h"
#include "executors/pim/dpu/parameters/windows.h"

// Helpers for the filters, the colour changes and the warp. Their arithmetic is that of
// plan/arithmetic.h.

FL_INLINE FlImage fl_input(const FlWindows* windows) {
  return fl_image(fl_job.input, fl_length(windows->y.in), fl_length(windows->x.in));
}

FL_INLINE FlImage fl_output(const FlWindows* windows) {
  return fl_image(fl_job.output, fl_length(windows->y.out), fl_length(windows->x.out));
}

/// A piece of a row of the output.
typedef struct {
  int32_t y;
  FlSpan x;
  uint32_t channel;
  uint32_t plane;  ///< The MRAM offset that the channel's pixel (0, 0) would have in the input.
  uint32_t pitch;  ///< The input's row pitch.
  /// The MRAM offset of the piece in the output.
  uint32_t to;
} FlPiece;

/// Divides the rows of `channels` planes among the tasklets, and calls `make` for pieces of at most
/// `chunk` pixels.
FL_INLINE void fl_for_pieces(const FlWindows* windows, uint32_t channels, int32_t chunk,
                             void (*make)(const FlPiece*)) {
  const FlImage in = fl_input(windows);
  const FlImage out = fl_output(windows);
  const FlSpan rows = windows->y.out;
  const FlSpan columns = windows->x.out;
  FlPiece piece = {.plane = in.place - windows->y.in.begin * in.pitch - windows->x.in.begin,
                   .pitch = in.pitch};
  uint32_t row = out.place + me() * out.pitch;
  // The round-robin continues across planes, so that no tasklet gets two rows more than another.
  for (piece.y = rows.begin + (int32_t)me(); piece.channel < channels; ++piece.channel) {
    for (; piece.y < rows.end; piece.y += NR_TASKLETS, row += NR_TASKLETS * out.pitch) {
      for (int32_t left = columns.begin; left < columns.end; left += chunk) {
        piece.x = (FlSpan){left, fl_min(left + chunk, columns.end)};
        piece.to = row + left - columns.begin;
        make(&piece);
      }
    }
    piece.y -= fl_length(rows);
    piece.plane += in.plane_bytes;
  }
}

FL_INLINE uint32_t fl_place_of(const FlPiece* piece, int32_t y, int32_t x) {
  return piece->plane + y * piece->pitch + x;
}

/// Extends `span` by `before` and `after`, and clips it to the image.
FL_INLINE FlSpan fl_widen(FlSpan span, int32_t before, int32_t after, int32_t extent) {
  return (FlSpan){fl_max(span.begin - before, 0), fl_min(span.end + after, extent)};
}

/// Returns the coordinate within `extent` that the border maps `position` to, or -1 for the fill
/// value.
FL_OUT_OF_LINE int32_t fl_border_source(int32_t position, int32_t extent, uint32_t border) {
  if (position >= 0 && position < extent) return position;
  if (border == FL_BORDER_CONSTANT) return -1;
  if (border == FL_BORDER_EDGE || extent == 1) return position < 0 ? 0 : extent - 1;
  const int32_t repeated = border == FL_BORDER_SYMMETRIC ? 1 : 0;
  while (position < 0 || position >= extent) {
    position = position < 0 ? -position - repeated : 2 * extent - 2 + repeated - position;
  }
  return position;
}

/// Multiplies by a fraction with 15 bits, and rounds. Both operands must fit 16 bits.
FL_INLINE int32_t fl_times_fraction(int32_t value, int32_t fraction) {
  return (mul16(value, fraction) + (1 << 14)) >> 15;
}

FL_INLINE int32_t fl_luma(uint32_t red, uint32_t green, uint32_t blue) {
  enum { RED = 19595, GREEN = 38470, BLUE = 7471 };
  const int32_t high = mul8_hu_u(RED, red) + mul8_hu_u(GREEN, green) + mul8_hu_u(BLUE, blue);
  const int32_t low = mul8_uu(RED, red) + mul8_uu(GREEN, green) + mul8_uu(BLUE, blue);
  return (high + (low >> 8) + 128) >> 8;
}

/// What a blend adds to its base, for each difference from -255 to 255.
typedef struct {
  int16_t steps[511];
} FlBlendTable;

/// Fills the table. All tasklets must call it, and pass a barrier before they use the table.
FL_INLINE void fl_fill_blend_table(FlBlendTable* table, int32_t factor) {
  int32_t product = ((int32_t)me() - 255) * factor;
  for (uint32_t i = me(); i < 511; i += NR_TASKLETS) {
    table->steps[i] = (int16_t)(product >> 16);
    product += NR_TASKLETS * factor;
  }
}

FL_INLINE uint8_t fl_blend(const FlBlendTable* table, int32_t base, int32_t value) {
  return fl_to_byte(base + (table->steps + 255)[value - base]);
}
