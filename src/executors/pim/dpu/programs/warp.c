// An affine warp. A tasklet computes one tile at a time, from a patch of the input in its WRAM.
// FL_STACK_BYTES 400

#include "executors/pim/dpu/parameters/warp.h"

#include <string.h>

#include "executors/pim/dpu/pixels.h"

enum { TILE = FL_WARP_TILE, ONE = 1 << FL_WARP_BITS, VALUE_BITS = 6, MAX_OVERHANG = 3 };

/// The position in the patch that an output pixel samples. It is the same for all channels.
typedef struct {
  uint16_t offset;
  int16_t down;  ///< The fractions of a pixel past `offset`.
  int16_t across;
} Spot;

/// The part of the input that a tile reads. It may reach a little outside the image.
typedef struct {
  FlSpan y;
  FlSpan x;  ///< It begins at a multiple of 8.
  int32_t pitch;
} Patch;

typedef struct FL_DMA_ALIGNED {
  uint8_t patch[FL_WARP_PATCH_BYTES];
  uint8_t out[TILE];
  FlPoint rows[TILE];
  FlPoint columns[TILE];
  Spot spots[TILE * TILE];
} Buffers;

static FlWarp warp;
static Buffers buffers[NR_TASKLETS];

FL_INLINE bool folds(FlWarpLimits limits) {
  return warp.border >= FL_BORDER_REFLECT && limits.highest > limits.lowest;
}

/// Reflects or clamps a coordinate that lies outside the limits, as WarpAxis does on the host.
FL_OUT_OF_LINE int32_t bring_back(int32_t at, FlWarpLimits limits) {
  if (!folds(limits)) return at < limits.lowest ? limits.lowest : limits.highest;
  const int32_t period = 2 * (limits.highest - limits.lowest);
  uint32_t phase = at < limits.lowest ? limits.lowest - at : at - limits.lowest;
  if (phase >= (uint32_t)period) phase %= (uint32_t)period;
  return limits.lowest + fl_min((int32_t)phase, period - (int32_t)phase);
}

FL_INLINE int32_t settle(int32_t at, FlWarpLimits limits) {
  return FL_LIKELY(at >= limits.lowest && at <= limits.highest) ? at : bring_back(at, limits);
}

FL_INLINE int32_t rounding(void) { return warp.taps == 1 ? ONE / 2 : 0; }

/// Returns the pixels that a tile reads along an axis, given the terms of its first and last row
/// and column.
FL_SELDOM FlSpan reach(int32_t top, int32_t bottom, int32_t left, int32_t right,
                       FlWarpLimits limits) {
  const int32_t from = fl_min(top, bottom) + fl_min(left, right);
  const int32_t to = fl_max(top, bottom) + fl_max(left, right);
  const int32_t a = settle(from, limits);
  const int32_t b = settle(to, limits);
  int32_t low = fl_min(a, b);
  int32_t high = fl_max(a, b);
  if (folds(limits) && high - low != to - from) {
    // The range is reflected between its ends. Extend it to each limit that it is long enough to
    // touch.
    if (a + b - 2 * limits.lowest <= to - from) low = limits.lowest;
    if (2 * limits.highest - a - b <= to - from) high = limits.highest;
  }
  const int32_t before = warp.taps == 4 ? 1 : 0;
  return (FlSpan){((low + rounding()) >> FL_WARP_BITS) - before,
                  ((high + rounding()) >> FL_WARP_BITS) - before + warp.taps};
}

static Patch find_patch(const Buffers* own, int32_t height, int32_t width) {
  const FlPoint* rows = own->rows;
  const FlPoint* columns = own->columns;
  Patch patch = {reach(rows[0].y, rows[height - 1].y, columns[0].y, columns[width - 1].y, warp.y),
                 reach(rows[0].x, rows[height - 1].x, columns[0].x, columns[width - 1].x, warp.x),
                 0};
  // Columns outside the image are copied from those inside, which must be there too.
  const int32_t extent = warp.windows.x.extent;
  if (patch.x.begin < 0) patch.x.end = fl_max(patch.x.end, MAX_OVERHANG);
  if (patch.x.end > extent) patch.x.begin = fl_min(patch.x.begin, extent - MAX_OVERHANG);
  patch.x.begin &= ~7;
  patch.pitch = (int32_t)fl_row_pitch(fl_length(patch.x));
  return patch;
}

FL_OUT_OF_LINE void find_spots(Buffers* own, const Patch* patch, int32_t height, int32_t width) {
  const FlWarpLimits limits_y = warp.y;
  const FlWarpLimits limits_x = warp.x;
  const int32_t top = patch->y.begin * ONE - rounding();
  const int32_t left = patch->x.begin * ONE - rounding();
  const int32_t pitch = patch->pitch;
  for (int32_t y = 0; y < height; ++y) {
    const FlPoint row = own->rows[y];
    Spot* spot = own->spots + y * TILE;
    for (const FlPoint* column = own->columns; column != own->columns + width; ++column, ++spot) {
      const int32_t down = settle(row.y + column->y, limits_y) - top;
      const int32_t across = settle(row.x + column->x, limits_x) - left;
      spot->offset = (uint16_t)(mul8_uu(down >> FL_WARP_BITS, pitch) + (across >> FL_WARP_BITS));
      spot->down = (int16_t)(down & (ONE - 1));
      spot->across = (int16_t)(across & (ONE - 1));
    }
  }
}

FL_OUT_OF_LINE void fill_outside(uint8_t* row, const Patch* patch, FlSpan outside, uint8_t fill) {
  for (int32_t x = outside.begin; x < outside.end; ++x) {
    const int32_t source = fl_border_source(x, warp.windows.x.extent, warp.border);
    row[x - patch->x.begin] = source < 0 ? fill : row[source - patch->x.begin];
  }
}

FL_OUT_OF_LINE void load_patch(uint8_t* row, const Patch* patch, uint32_t plane, uint8_t fill) {
  const int32_t height = warp.windows.y.extent;
  const int32_t width = warp.windows.x.extent;
  const uint32_t pitch = fl_row_pitch(width);
  const FlSpan inside = fl_widen(patch->x, 0, 0, width);
  const bool overhangs = fl_length(inside) != fl_length(patch->x);
  uint32_t place = plane + inside.begin + (uint32_t)mul16(patch->y.begin, (int32_t)pitch);
  for (int32_t y = patch->y.begin; y < patch->y.end; ++y, row += patch->pitch, place += pitch) {
    uint32_t from = place;
    if (FL_UNLIKELY(y < 0 || y >= height)) {
      const int32_t source = fl_border_source(y, height, warp.border);
      if (source < 0) {
        memset(row, fill, patch->pitch);
        continue;
      }
      from = plane + inside.begin + source * pitch;
    }
    fl_read(from, row + (inside.begin - patch->x.begin), fl_length(inside));
    if (overhangs) {
      fill_outside(row, patch, (FlSpan){fl_max(patch->x.begin, -MAX_OVERHANG), 0}, fill);
      fill_outside(row, patch, (FlSpan){width, patch->x.end}, fill);
    }
  }
}

/// Returns fl_times_fraction(difference << VALUE_BITS, fraction).
FL_INLINE int32_t fine_share(int32_t difference, int32_t fraction) {
  return (mul16(difference, fraction) + (1 << (14 - VALUE_BITS))) >> (15 - VALUE_BITS);
}

FL_INLINE int32_t line_across(const uint8_t* at, int32_t gone) {
  return (at[0] << VALUE_BITS) + fine_share(at[1] - at[0], gone);
}

FL_INLINE int32_t round_fine(int32_t fine) {
  return (fine + (1 << (VALUE_BITS - 1))) >> VALUE_BITS;
}

FL_INLINE uint8_t nearest(const uint8_t* at, int32_t pitch, const Spot* spot) {
  (void)pitch;
  (void)spot;
  return *at;
}

FL_INLINE uint8_t bilinear(const uint8_t* at, int32_t pitch, const Spot* spot) {
  const int32_t upper = line_across(at, spot->across);
  const int32_t lower = line_across(at + pitch, spot->across);
  return (uint8_t)round_fine(upper + fl_times_fraction(lower - upper, spot->down));
}

/// The weights of the two terms that turn linear interpolation into cubic.
typedef struct {
  int32_t before;
  int32_t after;
} Bow;

FL_INLINE Bow bow_at(int32_t gone) {
  const int32_t left = ONE - 1 - gone;
  const int32_t bow = fl_times_fraction(gone, left);
  return (Bow){fl_times_fraction(bow, left), fl_times_fraction(bow, gone)};
}

FL_OUT_OF_LINE uint8_t bicubic(const uint8_t* at, int32_t pitch, const Spot* spot) {
  const Bow across = bow_at(spot->across);
  int32_t rows[4];
  at -= 2 * pitch;
#pragma GCC unroll 4
  for (int32_t i = 0; i < 4; ++i) {
    at += pitch;
    rows[i] = line_across(at, spot->across) + fine_share(at[0] - at[-1], across.before) +
              fine_share(at[1] - at[2], across.after);
  }
  const Bow down = bow_at(spot->down);
  return fl_to_byte(round_fine(rows[1] + fl_times_fraction(rows[2] - rows[1], spot->down) +
                               fl_times_fraction(rows[1] - rows[0], down.before) +
                               fl_times_fraction(rows[2] - rows[3], down.after)));
}

FL_INLINE void sample_with(uint8_t (*filter)(const uint8_t*, int32_t, const Spot*), Buffers* own,
                           int32_t pitch, const Spot* spot, int32_t width) {
  uint8_t* out = own->out;
  for (const uint8_t* end = out + (width & ~7); out != end; out += 8, spot += 8) {
#pragma GCC unroll 8
    for (int32_t i = 0; i < 8; ++i) out[i] = filter(own->patch + spot[i].offset, pitch, spot + i);
  }
  for (const uint8_t* end = out + (width & 7); out != end; ++out, ++spot) {
    *out = filter(own->patch + spot->offset, pitch, spot);
  }
}

FL_OUT_OF_LINE void sample_row(Buffers* own, int32_t pitch, const Spot* spot, int32_t width) {
  if (warp.taps == 1) {
    sample_with(nearest, own, pitch, spot, width);
  } else if (warp.taps == 2) {
    sample_with(bilinear, own, pitch, spot, width);
  } else {
    sample_with(bicubic, own, pitch, spot, width);
  }
}

FL_OUT_OF_LINE void make_tile(const FlImage* in, const FlImage* out, int32_t top, int32_t left) {
  Buffers* own = &buffers[me()];
  const int32_t all_rows = fl_length(warp.windows.y.out);
  const int32_t height = fl_min(warp.tile_height, all_rows - top);
  const int32_t width = fl_min(warp.tile_width, fl_length(warp.windows.x.out) - left);
  const uint32_t terms = fl_parameters_place + sizeof warp;
  fl_read(terms + top * sizeof(FlPoint), own->rows, height * sizeof(FlPoint));
  fl_read(terms + (all_rows + left) * sizeof(FlPoint), own->columns, width * sizeof(FlPoint));
  const Patch patch = find_patch(own, height, width);
  find_spots(own, &patch, height, width);
  for (int32_t c = 0; c < warp.windows.channels; ++c) {
    load_patch(own->patch, &patch, fl_row_place(in, c, 0), warp.fill[c]);
    uint32_t to = fl_row_place(out, c, top) + left;
    for (int32_t y = 0; y < height; ++y, to += out->pitch) {
      sample_row(own, patch.pitch, own->spots + y * TILE, width);
      fl_write(own->out, to, width);
    }
  }
}

static void run(void) {
  const FlImage in = fl_input(&warp.windows);
  const FlImage out = fl_output(&warp.windows);
  const int32_t across = (int32_t)fl_row_pitch(fl_length(warp.windows.x.out));
  const int32_t period = (across + warp.tile_width - 1) & -warp.tile_width;
  int32_t left = (int32_t)me() * warp.tile_width;
  for (int32_t top = 0; top < fl_length(warp.windows.y.out); top += warp.tile_height) {
    for (; left < period; left += NR_TASKLETS * warp.tile_width) make_tile(&in, &out, top, left);
    left -= period;
  }
}

int main(void) { return fl_run_jobs(&warp, sizeof warp, run); }
