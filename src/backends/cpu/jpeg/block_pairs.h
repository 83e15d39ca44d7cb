#pragma once

#include <array>
#include <cstdint>

#include "codecs/image/jpeg/portable/base.h"

// The entropy decoder scatters each coefficient anyway, so it puts it where the IDCT wants it:
// two neighbouring blocks side by side, with the rows that are multiplied together interleaved.

namespace feedline::cpu {

/// A pair is 8 rows of 16 coefficients. The left block has the first 8 of each row.
inline constexpr int kPairSize = 128;
inline constexpr int kRightBlock = 8;

/// For each coefficient in zigzag order, its offset in the left block of a pair.
inline const std::array<uint16_t, 64> kPairOffsets = [] {
  // The IDCT takes the frequencies in the order 0 4 2 6 1 3 5 7. This is each one's rank.
  constexpr std::array<int, 8> kRank{0, 4, 2, 5, 1, 6, 3, 7};
  std::array<uint16_t, 64> offsets{};
  for (uint32_t k = 0; k < 64; ++k) {
    const int row = kRank[fl_jpeg_unzigzag(k) / 8];
    const int column = kRank[fl_jpeg_unzigzag(k) % 8];
    offsets[k] = (row / 2 * 2 + column / 4) * 16 + column % 4 * 2 + row % 2;
  }
  return offsets;
}();

}  // namespace feedline::cpu
