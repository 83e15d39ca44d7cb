#pragma once

#include "executors/pim/dpu/frame.h"
#include "executors/pim/dpu/parameters/jpeg.h"

// Computes the sums of fl_jpeg_idct, overflows included, without multiplying. Its weights are six
// numbers, give or take 1, so one lookup gives all the products of a coefficient. Most coefficients
// are zero, and cost only a test.

enum {
  /// The tables cover values from -FL_PRODUCT_RANGE to FL_PRODUCT_RANGE - 1. Larger values take two
  /// lookups.
  FL_PRODUCT_RANGE = 256,
  FL_TILE_PITCH = 8 * FL_JPEG_TILE_BLOCKS,
};

/// A value times the weights of the odd frequencies in the first output: 1, 3, 5 and 7.
typedef struct {
  uint32_t of[4];
} FlOddProducts;

/// A value times the weights of the frequencies 2 and 6 in the first output.
typedef struct {
  uint32_t of[2];
} FlEvenProducts;

typedef struct {
  FlOddProducts odd[2 * FL_PRODUCT_RANGE];
  FlEvenProducts even[2 * FL_PRODUCT_RANGE];
} FlProducts;

/// Fills the tables of products. All tasklets must call it, and each does a part.
FL_SELDOM void fl_prepare_products(FlProducts* products) {
  for (uint32_t k = 1; k < 8; ++k) {
    if (k == 4) continue;
    const int32_t weight = fl_jpeg_idct_weight(8, 0, k);
    int32_t product = ((int32_t)me() - FL_PRODUCT_RANGE) * weight;
    for (uint32_t i = me(); i < 2 * FL_PRODUCT_RANGE; i += NR_TASKLETS) {
      *(k % 2 != 0 ? &products->odd[i].of[k / 2] : &products->even[i].of[k / 4]) = product;
      product += NR_TASKLETS * weight;
    }
  }
}

FL_INLINE int32_t fl_saturate(int32_t value) {
  if (FL_UNLIKELY((uint32_t)value - INT16_MIN > UINT16_MAX)) {
    FL_PIN(value);
    value = value >> 31 ^ INT16_MAX;
  }
  return value;
}

FL_INLINE const uint32_t* fl_product_row(const uint32_t* table, uint32_t count, int32_t value) {
  const uint32_t* row = table + value * (int32_t)count;
  FL_PIN(row);
  return row;
}

/// Writes `count` products of `*value` to `out`. `table` points at the row for the value 0. The
/// second pass saturates its inputs here, where that costs small values nothing.
FL_INLINE void fl_multiply(const uint32_t* table, uint32_t count, bool second_pass, int32_t* value,
                           uint32_t* out) {
  if (FL_LIKELY((uint32_t)*value + FL_PRODUCT_RANGE < 2 * FL_PRODUCT_RANGE)) {
    const uint32_t* row = fl_product_row(table, count, *value);
    for (uint32_t i = 0; i < count; ++i) out[i] = row[i];
    return;
  }
  if (second_pass) *value = fl_saturate(*value);
  int32_t high_part = *value >> 8;
  int32_t low_part = *value & 255;
  FL_PIN(high_part);
  FL_PIN(low_part);
  const uint32_t* high = fl_product_row(table, count, high_part);
  const uint32_t* low = fl_product_row(table, count, low_part);
  for (uint32_t i = 0; i < count; ++i) out[i] = (high[i] << 8) + low[i];
}

/// The two halves of a line's sums. Output i is even[i] + odd[i], and 7 - i is their difference.
typedef struct {
  uint32_t even[4];
  uint32_t odd[4];
} FlHalves;

/// Loads input `k` of a pass, and returns whether it is nonzero. The second pass also clears it,
/// for the next block.
FL_INLINE bool fl_take(int32_t* line, uint32_t k, bool second_pass, int32_t* value) {
  *value = line[second_pass ? k : 8 * k];
  if (*value == 0) return false;
  if (second_pass) line[k] = 0;
  return true;
}

/// Transforms one line: a column of the block in the first pass, and a row in the second.
FL_INLINE FlHalves fl_transform(const uint32_t* odds, const uint32_t* evens, int32_t* line,
                                bool second_pass) {
  uint32_t o0 = 0, o1 = 0, o2 = 0, o3 = 0, wave0 = 0, wave1 = 0;
  uint32_t p[4];
  int32_t v;
  if (fl_take(line, 1, second_pass, &v)) {
    fl_multiply(odds, 4, second_pass, &v, p);
    o0 = p[0], o1 = p[1], o2 = p[2], o3 = p[3];
  }
  if (fl_take(line, 3, second_pass, &v)) {
    fl_multiply(odds, 4, second_pass, &v, p);
    o0 += p[1], o1 += v - p[3], o2 += v - p[0], o3 += v - p[2];
  }
  if (fl_take(line, 5, second_pass, &v)) {
    fl_multiply(odds, 4, second_pass, &v, p);
    o0 += p[2], o1 += v - p[0], o2 += v + p[3], o3 += p[1];
  }
  if (fl_take(line, 7, second_pass, &v)) {
    fl_multiply(odds, 4, second_pass, &v, p);
    o0 += p[3], o1 += v - p[2], o2 += p[1], o3 -= p[0];
  }
  if (fl_take(line, 2, second_pass, &v)) {
    fl_multiply(evens, 2, second_pass, &v, p);
    wave0 = p[0], wave1 = p[1];
  }
  if (fl_take(line, 6, second_pass, &v)) {
    fl_multiply(evens, 2, second_pass, &v, p);
    wave0 += p[1], wave1 -= v + p[0];
  }
  const uint32_t bias = second_pass ? (128 << 18) + (1 << 17) : 1 << 10;
  uint32_t flat0 = ((uint32_t)(second_pass ? fl_saturate(line[0]) : line[0]) << 13) + bias;
  uint32_t flat1 = flat0;
  if (second_pass) line[0] = 0;
  if (fl_take(line, 4, second_pass, &v)) {
    const uint32_t product = (uint32_t)(second_pass ? fl_saturate(v) : v) << 13;
    flat0 += product, flat1 -= product;
  }
  return (FlHalves){{flat0 + wave0, flat1 + wave1, flat1 - wave1, flat0 - wave0}, {o0, o1, o2, o3}};
}

/// Transforms a block into 8 rows of a tile, and clears the block. Its columns from `columns` on
/// must already be zero.
FL_OUT_OF_LINE void fl_idct(const FlProducts* products, int32_t block[64], uint32_t columns,
                            uint8_t* out) {
  const uint32_t* odds = products->odd[FL_PRODUCT_RANGE].of;
  const uint32_t* evens = products->even[FL_PRODUCT_RANGE].of;
  FL_PIN(odds);
  FL_PIN(evens);
  for (int32_t* column = block; column != block + columns; ++column) {
    FL_PIN(column);
    const FlHalves sums = fl_transform(odds, evens, column, false);
#pragma GCC unroll 4
    for (uint32_t y = 0; y < 4; ++y) {
      column[8 * y] = (int32_t)(sums.even[y] + sums.odd[y]) >> 11;
      column[8 * (7 - y)] = (int32_t)(sums.even[y] - sums.odd[y]) >> 11;
    }
  }
  for (int32_t* row = block; row != block + 64; row += 8, out += FL_TILE_PITCH) {
    FL_PIN(row);
    FL_PIN(out);
    const FlHalves sums = fl_transform(odds, evens, row, true);
#pragma GCC unroll 4
    for (uint32_t x = 0; x < 4; ++x) {
      out[x] = fl_to_byte((int32_t)(sums.even[x] + sums.odd[x]) >> 18);
      out[7 - x] = fl_to_byte((int32_t)(sums.even[x] - sums.odd[x]) >> 18);
    }
  }
}

/// Does the work of fl_idct for a block that has only a DC coefficient.
FL_INLINE void fl_flat_idct(int32_t block[64], uint8_t* out) {
  uint32_t four = fl_jpeg_block_mean((int16_t)block[0]);
  four |= four << 8;
  four |= four << 16;
  block[0] = 0;
#pragma GCC unroll 8
  for (uint32_t y = 0; y < 8; ++y) {
    FlWord* row = (FlWord*)(out + y * FL_TILE_PITCH);
    row[0] = row[1] = four;
  }
}
