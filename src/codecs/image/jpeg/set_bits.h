#pragma once

#include <array>
#include <cstdint>

namespace feedline::jpeg {

/// The bits that are set in a byte. Their numbers come first in `places`, from the lowest.
struct SetBits {
  std::array<std::array<uint8_t, 8>, 256> places{};
  std::array<uint8_t, 256> counts{};
};

inline constexpr SetBits kSetBits = [] {
  SetBits all;
  for (int byte = 0; byte < 256; ++byte) {
    for (int bit = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) != 0) all.places[byte][all.counts[byte]++] = bit;
    }
  }
  return all;
}();

}  // namespace feedline::jpeg
