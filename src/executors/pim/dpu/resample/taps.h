#pragma once

#include "executors/pim/dpu/frame.h"
#include "executors/pim/dpu/multiply.h"
#include "executors/pim/dpu/parameters/resample.h"

#define FL_BILINEAR_INT int32_t
#include "plan/bilinear.h"

FL_INLINE int16_t* fl_weights(FlTaps* taps) { return (int16_t*)(taps + 1); }

/// Reads or computes the taps of the output window's pixel `at`. A flip only mirrors `at`.
FL_SELDOM void fl_load_taps(const FlResampleAxis* axis, int32_t at, FlTaps* taps) {
  if (axis->flip) at = fl_length(axis->out) - 1 - at;
  if (axis->table != 0) {
    fl_read(fl_parameters_place + axis->table + at * axis->taps_bytes, taps, axis->taps_bytes);
    return;
  }
  const FlTriangle triangle =
      fl_triangle(axis->in_extent, axis->out_extent, axis->antialias, axis->out.begin + at);
  const int32_t begin = fl_bilinear_begin(&triangle);
  const int32_t count = fl_bilinear_end(&triangle, axis->in_extent) - begin;
  fl_bilinear_weights(&triangle, begin, count, fl_weights(taps));
  taps->first = (uint16_t)(begin - axis->in.begin);
  taps->count = (uint16_t)count;
}

/// A weighted sum of bytes. A DPU multiplies only bytes, so the weights' high and low bytes are
/// summed apart.
typedef struct {
  int32_t high;
  int32_t low;
} FlSum;

/// Adds `weight` times the lowest byte of `bytes`.
FL_INLINE FlSum fl_add_first(FlSum sum, uint32_t weight, uint32_t bytes) {
  return (FlSum){sum.high + mul8_hs_u(weight, bytes), sum.low + mul8_uu(weight, bytes)};
}

/// Adds `weight` times the second lowest byte of `bytes`.
FL_INLINE FlSum fl_add_second(FlSum sum, uint32_t weight, uint32_t bytes) {
  return (FlSum){sum.high + mul8_hs_hu(weight, bytes), sum.low + mul8_u_hu(weight, bytes)};
}

FL_INLINE uint8_t fl_round_sum(FlSum sum) {
  enum { BITS_LEFT = FL_WEIGHT_BITS - 8 };
  return fl_to_byte((sum.high + (sum.low >> 8) + (1 << (BITS_LEFT - 1))) >> BITS_LEFT);
}
