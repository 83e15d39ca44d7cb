#pragma once

#include <array>
#include <cstdint>

#include "feedline/random.h"

namespace feedline {

/// A random permutation of [0, size) that takes no memory and has random access.
class Permutation {
 public:
  Permutation(int64_t size, Random random);
  int64_t operator[](int64_t position) const;

 private:
  uint64_t size_;
  int half_bits_;
  std::array<uint64_t, 8> round_keys_{};
};

/// Returns the order that `shuffle=True` gives.
Permutation shuffled(int64_t size, int64_t seed, int64_t epoch);

}  // namespace feedline
