#include "core/permutation.h"

#include <algorithm>
#include <bit>

#include "core/geometry.h"
#include "core/hash.h"

namespace feedline {
// A Feistel network on very few bits favours some permutations, so it has at least 8.
Permutation::Permutation(int64_t size, Random random)
    : size_(size), half_bits_(std::max(divide_up(static_cast<int>(std::bit_width(size_)), 2), 4)) {
  for (uint64_t& key : round_keys_) key = random.bits();
}

int64_t Permutation::operator[](int64_t position) const {
  const uint64_t mask = (uint64_t{1} << half_bits_) - 1;
  uint64_t value = position;
  // The network permutes a power of two. Following its cycle back into range permutes the range.
  do {
    for (const uint64_t key : round_keys_) {
      const uint64_t low = value & mask;
      value = low << half_bits_ | ((value >> half_bits_ ^ mix_bits(low + key)) & mask);
    }
  } while (value >= size_);
  return static_cast<int64_t>(value);
}

Permutation shuffled(int64_t size, int64_t seed, int64_t epoch) {
  return {size, Random(seed, hash("shuffle"), epoch, 0)};
}

}  // namespace feedline
