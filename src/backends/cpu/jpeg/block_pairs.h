#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

// The IDCT takes two neighbouring blocks side by side, with the rows that are multiplied together
// interleaved.

namespace feedline::cpu {

/// A pair is 8 rows of 16 coefficients. The left block has the first 8 of each row.
inline constexpr int kPairSize = 128;
inline constexpr int kRightBlock = 8;

/// For each coefficient in zigzag order, its offset in the left block of a pair.
inline constexpr std::array<uint16_t, 64> kPairOffsets = [] {
  // The IDCT takes the frequencies in the order 0 4 2 6 1 3 5 7. This is each one's rank.
  constexpr std::array<int, 8> kRank{0, 4, 2, 5, 1, 6, 3, 7};
  std::array<uint16_t, 64> offsets{};
  // The zigzag goes down the odd diagonals, and up the even ones.
  for (int diagonal = 0, k = 0; diagonal < 15; ++diagonal) {
    for (int i = std::max(diagonal - 7, 0); i <= std::min(diagonal, 7); ++i) {
      const int row = kRank[diagonal % 2 == 1 ? i : diagonal - i];
      const int column = kRank[diagonal % 2 == 1 ? diagonal - i : i];
      offsets[k++] = (row / 2 * 2 + column / 4) * 16 + column % 4 * 2 + row % 2;
    }
  }
  return offsets;
}();

}  // namespace feedline::cpu
