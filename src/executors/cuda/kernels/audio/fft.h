#pragma once

#include "executors/cuda/kernels/kernel.h"

// The stages of a cpu::FftPlan, on one frame's points in shared memory.

namespace feedline::cuda::sound {

struct alignas(8) Complex {
  float re;
  float im;
};

FL_GPU Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
FL_GPU Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
FL_GPU Complex operator*(Complex a, float factor) { return {a.re * factor, a.im * factor}; }
/// These return a + i b and a - i b.
FL_GPU Complex plus_i(Complex a, Complex b) { return {a.re - b.im, a.im + b.re}; }
FL_GPU Complex minus_i(Complex a, Complex b) { return {a.re + b.im, a.im - b.re}; }
FL_GPU Complex operator*(Complex a, Complex b) { return plus_i(a * b.re, a * b.im); }
FL_GPU float squared(Complex a) { return a.re * a.re + a.im * a.im; }

/// One stage of the FFT, which splits each block of `radix * span` points into `radix` blocks.
struct Stage {
  int radix;
  int span;
  /// Where the stage's twiddle factors and its radix's roots start in the plan's `turns`.
  int twiddles;
  int roots;

  /// Returns whether the stage works in place. Other radices need a second copy of the points.
  constexpr bool has_butterfly() const { return radix == 2 || radix == 4 || radix == 5; }
};

/// The points of one butterfly. The first butterfly of a block has no twiddle factors.
struct Wings {
  Complex* first;
  int step;
  const Complex* twiddles;

  FL_GPU Complex get(int k) const { return first[k * step]; }
  FL_GPU void put(int k, Complex value) const {
    first[k * step] = k > 0 && twiddles != nullptr ? value * twiddles[k - 1] : value;
  }
};

FL_GPU Wings wings_of(Stage stage, const Complex* turns, Complex* points, int butterfly) {
  const int block = butterfly / stage.span;
  const int point = butterfly - block * stage.span;
  return {points + block * stage.radix * stage.span + point, stage.span,
          point == 0 ? nullptr : turns + stage.twiddles + point * (stage.radix - 1)};
}

FL_GPU void butterfly2(Wings x) {
  const Complex first = x.get(0);
  const Complex second = x.get(1);
  x.put(0, first + second);
  x.put(1, first - second);
}

FL_GPU void butterfly4(Wings x) {
  const Complex even_sum = x.get(0) + x.get(2);
  const Complex even_difference = x.get(0) - x.get(2);
  const Complex odd_sum = x.get(1) + x.get(3);
  const Complex odd_difference = x.get(1) - x.get(3);
  x.put(0, even_sum + odd_sum);
  x.put(1, minus_i(even_difference, odd_difference));
  x.put(2, even_sum - odd_sum);
  x.put(3, plus_i(even_difference, odd_difference));
}

FL_GPU void butterfly5(Wings x) {
  // The cosines and sines of 72 and 144 degrees.
  constexpr float kCos1 = 0.30901699437494745F;
  constexpr float kCos2 = -0.8090169943749473F;
  constexpr float kSin1 = 0.9510565162951535F;
  constexpr float kSin2 = 0.5877852522924732F;
  const Complex first = x.get(0);
  const Complex outer_sum = x.get(1) + x.get(4);
  const Complex outer_difference = x.get(1) - x.get(4);
  const Complex inner_sum = x.get(2) + x.get(3);
  const Complex inner_difference = x.get(2) - x.get(3);
  x.put(0, first + (outer_sum + inner_sum));
  const Complex even1 = first + (outer_sum * kCos1 + inner_sum * kCos2);
  const Complex odd1 = outer_difference * kSin1 + inner_difference * kSin2;
  x.put(1, minus_i(even1, odd1));
  x.put(4, plus_i(even1, odd1));
  const Complex even2 = first + (outer_sum * kCos2 + inner_sum * kCos1);
  const Complex odd2 = outer_difference * kSin2 - inner_difference * kSin1;
  x.put(2, minus_i(even2, odd2));
  x.put(3, plus_i(even2, odd2));
}

/// Returns output `k` of a butterfly of any radix, before its twiddle factor.
FL_GPU Complex plain_sum(Wings x, int radix, const Complex* roots, int k) {
  Complex sum = x.get(0);
  for (int n = 1, root = k; n < radix; ++n, root += root + k < radix ? k : k - radix) {
    sum = sum + x.get(n) * roots[root];
  }
  return sum;
}

/// One thread's part of the work on a frame: every `step`th piece from `first` on.
struct Share {
  int first;
  int step;
};

/// Runs one stage. The results go to `points` if the stage has a butterfly, and to `spare` if not.
FL_GPU void run_stage(Stage stage, const Complex* turns, Complex* points, Complex* spare, int count,
                      Share own) {
  const int butterflies = count / stage.radix;
  const auto wings = [&](int butterfly) { return wings_of(stage, turns, points, butterfly); };
  if (stage.radix == 4) {
    for (int i = own.first; i < butterflies; i += own.step) butterfly4(wings(i));
  } else if (stage.radix == 5) {
    for (int i = own.first; i < butterflies; i += own.step) butterfly5(wings(i));
  } else if (stage.radix == 2) {
    for (int i = own.first; i < butterflies; i += own.step) butterfly2(wings(i));
  } else {
    for (int i = own.first; i < count; i += own.step) {
      const int k = i / butterflies;
      const Wings in = wings(i - k * butterflies);
      const Wings out{spare + (in.first - points), in.step, in.twiddles};
      out.put(k, plain_sum(in, stage.radix, turns + stage.roots, k));
    }
  }
}

}  // namespace feedline::cuda::sound
