#pragma once

#include <array>
#include <cstdint>

#include "feedline/export.h"

namespace feedline {

/// The random numbers of one step for one sample. They depend on nothing but the four keys.
class FEEDLINE_API Random {
 public:
  Random(uint64_t seed, uint64_t stream, uint64_t epoch, uint64_t position)
      : key_{seed, stream}, epoch_(epoch), position_(position) {}

  uint64_t bits();
  /// In [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  double uniform(double low, double high);
  /// In [0, count), for a positive count.
  int64_t below(int64_t count);

 private:
  std::array<uint64_t, 2> key_;
  uint64_t epoch_;
  uint64_t position_;
  uint64_t drawn_ = 0;
  std::array<uint64_t, 4> block_{};
};

}  // namespace feedline
