#pragma once

#include <array>
#include <cstdint>

#include "feedline/export.h"

namespace feedline {

/// The random number generator of one step for one sample. Its numbers depend only on the four
/// arguments of its constructor.
class FEEDLINE_API Random {
 public:
  Random(uint64_t seed, uint64_t stream, uint64_t epoch, uint64_t position)
      : key_{seed, stream}, epoch_(epoch), position_(position) {}

  /// Returns 64 random bits.
  uint64_t bits();
  /// Returns a uniform number in [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  /// Returns a uniform number between `low` and `high`.
  double uniform(double low, double high);
  /// Returns a uniform integer in [0, count). `count` must be positive.
  int64_t below(int64_t count);

 private:
  std::array<uint64_t, 2> key_;
  uint64_t epoch_;
  uint64_t position_;
  uint64_t drawn_ = 0;
  std::array<uint64_t, 4> block_{};
};

}  // namespace feedline
