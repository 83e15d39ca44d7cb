#pragma once

#include "executors/pim/dpu/samples.h"

// An in-place Fourier transform in block floating point: the values have 16 bits and a common
// exponent. Each stage computes with extra bits, and rounds once, to the most bits that cannot
// overflow.

enum { FL_EXTRA_BITS = 12 };

typedef struct {
  int32_t real;
  int32_t imaginary;
} FlWide;

typedef struct {
  int32_t exponent;
  /// The bitwise or of the values' magnitudes.
  uint32_t used;
} FlBlock;

FL_INLINE uint32_t fl_magnitude_bits(int32_t value) { return (uint32_t)(value ^ value >> 31); }

/// Returns the right shift that makes values with the bits `used` fit 16 bits, after they have
/// grown by `growth` bits.
FL_INLINE int32_t fl_shift_for(uint32_t used, int32_t growth) {
  return 32 - (int32_t)leading_zeros(used | 3) + growth - 15;
}

FL_INLINE FlWide fl_plus(FlWide a, FlWide b) {
  return (FlWide){a.real + b.real, a.imaginary + b.imaginary};
}

FL_INLINE FlWide fl_minus(FlWide a, FlWide b) {
  return (FlWide){a.real - b.real, a.imaginary - b.imaginary};
}

FL_INLINE FlWide fl_times_minus_i(FlWide a) { return (FlWide){a.imaginary, -a.real}; }

FL_INLINE FlWide fl_with_extra_bits(int32_t real, int32_t imaginary) {
  return (FlWide){real * (1 << FL_EXTRA_BITS), imaginary * (1 << FL_EXTRA_BITS)};
}

/// Multiplies by a root of unity. The result has FL_EXTRA_BITS extra bits.
FL_INLINE FlWide fl_turn(int32_t real, int32_t imaginary, const FlComplex* root) {
  return (FlWide){
      (mul16(real, root->real) - mul16(imaginary, root->imaginary)) >> (15 - FL_EXTRA_BITS),
      (mul16(real, root->imaginary) + mul16(imaginary, root->real)) >> (15 - FL_EXTRA_BITS)};
}

/// Multiplies by a constant with 15 fractional bits. Only the top 8 of the value's low 15 bits
/// count.
FL_INLINE int32_t fl_share(int32_t value, int32_t fraction) {
  return mul16(value >> 15, fraction) + (mul8_u_hu(value >> 7, 2 * fraction) >> 1);
}

FL_INLINE FlWide fl_shares(FlWide a, int32_t fraction) {
  return (FlWide){fl_share(a.real, fraction), fl_share(a.imaginary, fraction)};
}

FL_INLINE void fl_transform2(FlWide* x) {
  const FlWide sum = fl_plus(x[0], x[1]);
  x[1] = fl_minus(x[0], x[1]);
  x[0] = sum;
}

FL_INLINE void fl_transform3(FlWide* x) {
  enum { SIN_60 = 28378 };
  const FlWide sum = fl_plus(x[1], x[2]);
  const FlWide middle = fl_minus(x[0], (FlWide){sum.real >> 1, sum.imaginary >> 1});
  const FlWide side = fl_times_minus_i(fl_shares(fl_minus(x[1], x[2]), SIN_60));
  x[0] = fl_plus(x[0], sum);
  x[1] = fl_plus(middle, side);
  x[2] = fl_minus(middle, side);
}

FL_INLINE void fl_transform4(FlWide* x) {
  const FlWide even_sum = fl_plus(x[0], x[2]);
  const FlWide even_difference = fl_minus(x[0], x[2]);
  const FlWide odd_sum = fl_plus(x[1], x[3]);
  const FlWide odd_difference = fl_times_minus_i(fl_minus(x[1], x[3]));
  x[0] = fl_plus(even_sum, odd_sum);
  x[1] = fl_plus(even_difference, odd_difference);
  x[2] = fl_minus(even_sum, odd_sum);
  x[3] = fl_minus(even_difference, odd_difference);
}

/// A transform of 5 values. It uses that the cosines of 72 and 144 degrees are -1/4 + sqrt(5)/4 and
/// -1/4 - sqrt(5)/4.
FL_INLINE void fl_transform5(FlWide* x) {
  enum { QUARTER_ROOT_5 = 18318, SIN_72 = 31164, SIN_144 = 19261 };
  const FlWide outer_sum = fl_plus(x[1], x[4]);
  const FlWide inner_sum = fl_plus(x[2], x[3]);
  const FlWide outer = fl_times_minus_i(fl_minus(x[1], x[4]));
  const FlWide inner = fl_times_minus_i(fl_minus(x[2], x[3]));
  const FlWide sum = fl_plus(outer_sum, inner_sum);
  const FlWide middle = fl_minus(x[0], (FlWide){sum.real >> 2, sum.imaginary >> 2});
  const FlWide spread = fl_shares(fl_minus(outer_sum, inner_sum), QUARTER_ROOT_5);
  const FlWide first = fl_plus(fl_shares(outer, SIN_72), fl_shares(inner, SIN_144));
  const FlWide second = fl_minus(fl_shares(outer, SIN_144), fl_shares(inner, SIN_72));
  x[0] = fl_plus(x[0], sum);
  x[1] = fl_plus(fl_plus(middle, spread), first);
  x[4] = fl_minus(fl_plus(middle, spread), first);
  x[2] = fl_plus(fl_minus(middle, spread), second);
  x[3] = fl_minus(fl_minus(middle, spread), second);
}

/// One stage, which joins transforms of `span` values into ones that are longer by its radix.
typedef struct {
  FlComplex* values;
  uint32_t count;
  uint32_t span;
  const FlComplex* roots;
  uint32_t root_step;  ///< The distance in `roots` between roots of the longer transform.
  int32_t shift;       ///< The right shift of the results, including the extra bits.
} FlStage;

/// Runs one stage. Returns the bitwise or of the results' magnitudes.
FL_INLINE uint32_t fl_join(const FlStage* stage, uint32_t radix, void (*transform)(FlWide*)) {
  const uint32_t span = stage->span;
  const int32_t shift = stage->shift;
  const int32_t half = 1 << (shift - 1);
  uint32_t used = 0;
  for (uint32_t k = 0, root = 0; k < span; ++k, root += stage->root_step) {
    for (uint32_t first = k; first < stage->count; first += radix * span) {
      FlComplex* at = stage->values + first;
      FlWide x[5];
#pragma GCC unroll 5
      for (uint32_t j = 0; j < radix; ++j) {
        const FlComplex* in = at + j * span;
        x[j] = j == 0 || k == 0 ? fl_with_extra_bits(in->real, in->imaginary)
                                : fl_turn(in->real, in->imaginary, stage->roots + j * root);
      }
      // The rounding term in x[0] is added to every result.
      x[0] = fl_plus(x[0], (FlWide){half, half});
      transform(x);
#pragma GCC unroll 5
      for (uint32_t j = 0; j < radix; ++j) {
        const FlWide out = {x[j].real >> shift, x[j].imaginary >> shift};
        used |= fl_magnitude_bits(out.real) | fl_magnitude_bits(out.imaginary);
        at[j * span].real = (int16_t)out.real;
        at[j * span].imaginary = (int16_t)out.imaginary;
      }
    }
  }
  return used;
}

/// Transforms `count` values, given in digit-reversed order. `roots` has 2 * `count` elements.
FL_OUT_OF_LINE FlBlock fl_fourier(FlComplex* values, uint32_t count, const uint8_t* radices,
                                  const FlComplex* roots, FlBlock block) {
  FlStage stage = {values, count, 1, roots, 2 * count, 0};
  for (; *radices != 0; ++radices) {
    const uint32_t radix = *radices;
    // A real or imaginary part grows by a factor of at most radix * sqrt(2).
    const int32_t shift = fl_shift_for(block.used, radix == 2 ? 2 : 3);
    block.exponent += shift;
    stage.shift = shift + FL_EXTRA_BITS;
    stage.root_step /= radix;
    if (radix == 2) block.used = fl_join(&stage, 2, fl_transform2);
    if (radix == 3) block.used = fl_join(&stage, 3, fl_transform3);
    if (radix == 4) block.used = fl_join(&stage, 4, fl_transform4);
    if (radix == 5) block.used = fl_join(&stage, 5, fl_transform5);
    stage.span *= radix;
  }
  return block;
}
