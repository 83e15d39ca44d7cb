#pragma once

#include <stdbool.h>
#include <stdint.h>

// The taps and weights of bilinear resampling, in exact integer arithmetic. This is freestanding
// C11 that is also C++, so that a device can make its own weights and still give the same bytes.

// A device without a 64-bit multiplier defines this as int32_t before it includes this file. That
// type is wide enough for extents up to FL_BILINEAR_NARROW_EXTENT.
#ifndef FL_BILINEAR_INT
#define FL_BILINEAR_INT int64_t
#endif

// CUDA kernels may call what is constexpr.
#ifdef __cplusplus
#define FL_BILINEAR_FUNCTION static constexpr
#else
#define FL_BILINEAR_FUNCTION static inline
#endif

enum {  // NOLINT(performance-enum-size): C cannot choose
  FL_WEIGHT_BITS = 14,
  FL_BILINEAR_NARROW_EXTENT = 1 << 14,
};

/// The triangular filter that weights the inputs of one output. Lengths are in units of 1 / (2 *
/// the output's extent) of an input pixel, which makes them all integers.
typedef struct FlTriangle {
  FL_BILINEAR_INT center;
  FL_BILINEAR_INT radius;
  FL_BILINEAR_INT half_pixel;
} FlTriangle;

FL_BILINEAR_FUNCTION FlTriangle fl_triangle(int32_t in_extent, int32_t out_extent, bool antialias,
                                            int32_t at) {
  const FL_BILINEAR_INT in = in_extent;
  const FL_BILINEAR_INT out = out_extent;
  const FlTriangle triangle = {(2 * at + 1) * in, 2 * (antialias && in > out ? in : out), out};
  return triangle;
}

/// Returns how many inputs have their centre at or before `position`, ignoring the end of the axis.
FL_BILINEAR_FUNCTION int32_t fl_inputs_up_to(const FlTriangle* triangle, FL_BILINEAR_INT position) {
  const FL_BILINEAR_INT shifted = position + triangle->half_pixel;
  const FL_BILINEAR_INT pixel = 2 * triangle->half_pixel;
  if (shifted < 0) return 0;
  // Many processors divide 32-bit numbers several times as fast as 64-bit ones.
  if (shifted >> 31 == 0) return (int32_t)((uint32_t)shifted / (uint32_t)pixel);
  return (int32_t)(shifted / pixel);
}

FL_BILINEAR_FUNCTION int32_t fl_bilinear_begin(const FlTriangle* triangle) {
  return fl_inputs_up_to(triangle, triangle->center - triangle->radius);
}

FL_BILINEAR_FUNCTION int32_t fl_bilinear_end(const FlTriangle* triangle, int32_t in_extent) {
  const int32_t end = fl_inputs_up_to(triangle, triangle->center + triangle->radius);
  return end < in_extent ? end : in_extent;
}

/// Returns `part` / `whole` with FL_WEIGHT_BITS fractional bits. Halves round up.
FL_BILINEAR_FUNCTION int32_t fl_weight_fraction(FL_BILINEAR_INT part, FL_BILINEAR_INT whole) {
  if (whole >> (31 - FL_WEIGHT_BITS) == 0) {
    return (int32_t)((((uint32_t)part << FL_WEIGHT_BITS) + (uint32_t)whole / 2) / (uint32_t)whole);
  }
  // Long division, one bit at a time. The leading 1 of `halves` counts the bits.
  const int32_t full = 4 << FL_WEIGHT_BITS;
  int32_t halves = 1;
  for (; halves < full; part *= 2) {
    halves = 2 * halves + (part >= whole ? 1 : 0);
    if (part >= whole) part -= whole;
  }
  return (halves - full + 1) / 2;
}

FL_BILINEAR_FUNCTION FL_BILINEAR_INT fl_triangle_height(const FlTriangle* triangle,
                                                        FL_BILINEAR_INT from_center) {
  return triangle->radius - (from_center < 0 ? -from_center : from_center);
}

/// Writes the weights of the `count` inputs from `begin` on, which must be the triangle's taps.
/// Rounding their running sum, rather than each one, makes them add up to exactly 2^FL_WEIGHT_BITS.
FL_BILINEAR_FUNCTION void fl_bilinear_weights(const FlTriangle* triangle, int32_t begin,
                                              int32_t count, int16_t* weights) {
  const FL_BILINEAR_INT pixel = 2 * triangle->half_pixel;
  const FL_BILINEAR_INT first = (2 * begin + 1) * triangle->half_pixel - triangle->center;
  FL_BILINEAR_INT whole = 0;
  FL_BILINEAR_INT offset = first;
  for (int32_t k = 0; k < count; ++k, offset += pixel)
    whole += fl_triangle_height(triangle, offset);

  FL_BILINEAR_INT part = 0;
  int32_t previous_sum = 0;
  offset = first;
  for (int32_t k = 0; k < count - 1; ++k, offset += pixel) {
    part += fl_triangle_height(triangle, offset);
    const int32_t sum = fl_weight_fraction(part, whole);
    weights[k] = (int16_t)(sum - previous_sum);
    previous_sum = sum;
  }
  weights[count - 1] = (int16_t)((1 << FL_WEIGHT_BITS) - previous_sum);
}
