#pragma once

#include <cstdint>
#include <vector>

namespace feedline::cpu {

/// The tables for the Fourier transform of `size` real values. If `size` is even, they are packed
/// into a complex transform of half that size. The transform works in place, and leaves its results
/// out of order.
struct FftPlan {
  /// A complex number of magnitude 1: a twiddle factor or a root of unity.
  struct Turn {
    float cosine;
    float sine;
  };

  /// Splits each block of `radix * span` points into `radix` blocks.
  struct Stage {
    int64_t radix;
    int64_t span;
    /// For each of the span's points, the factors of outputs 1 to `radix` - 1.
    std::vector<Turn> twiddles;
    /// The radix's own roots of unity.
    std::vector<Turn> roots;
  };

  explicit FftPlan(int64_t real_values);

  int64_t size;
  int64_t points;
  std::vector<Stage> stages;
  /// The position of each frequency in the transform's result.
  std::vector<int32_t> places;
  /// The factors that separate the transform of the even values from that of the odd ones.
  std::vector<Turn> unpacking;
};

}  // namespace feedline::cpu
