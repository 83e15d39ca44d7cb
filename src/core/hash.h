#pragma once

#include <xxhash.h>

#include <cstdint>
#include <string_view>
#include <vector>

namespace feedline {

// These hashes feed random streams and saved states, so their results must never change.

inline uint64_t hash(std::string_view bytes, uint64_t seed = 0) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

inline uint64_t hash(const std::vector<int64_t>& numbers, uint64_t seed = 0) {
  return XXH3_64bits_withSeed(numbers.data(), numbers.size() * sizeof(int64_t), seed);
}

/// Scrambles `x` with the finalizer of SplitMix64, which maps 0 to 0.
constexpr uint64_t mix_bits(uint64_t x) {
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}

}  // namespace feedline
