// Takes blocks from zigzag order to the IDCT's. Highway includes this file once for each target
// instruction set.

#if defined(FEEDLINE_ZIGZAG_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FEEDLINE_ZIGZAG_INL_H
#undef FEEDLINE_ZIGZAG_INL_H
#else
#define FEEDLINE_ZIGZAG_INL_H
#endif

#include <array>
#include <utility>

#include "backends/cpu/jpeg/block_pairs.h"
#include "backends/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace feedline::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX3_DL

/// For each of a block's places in a pair, its coefficient's number in zigzag order.
alignas(64) constexpr auto kZigzagNumbers = [] {
  std::array<int16_t, 64> numbers{};
  for (int16_t k = 0; k < 64; ++k) numbers[kPairOffsets[k] / 16 * 8 + kPairOffsets[k] % 8] = k;
  return numbers;
}();

/// Returns the pair that two blocks make, with two of its rows in each vector.
FEEDLINE_VECTOR_INLINE std::array<Vec<int16_t>, 4> load_pair(const int16_t* left,
                                                             const int16_t* right) {
  std::array<Vec<int16_t>, 4> rows;
#pragma GCC unroll 2
  for (size_t half = 0; half < 2; ++half) {
    const auto numbers = load(&kZigzagNumbers[32 * half]).raw;
    const auto a = _mm512_permutex2var_epi16(load(left).raw, numbers, load(left + 32).raw);
    const auto b = _mm512_permutex2var_epi16(load(right).raw, numbers, load(right + 32).raw);
    rows[2 * half] = {_mm512_permutex2var_epi64(a, _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11), b)};
    rows[2 * half + 1] = {
        _mm512_permutex2var_epi64(a, _mm512_setr_epi64(4, 5, 12, 13, 6, 7, 14, 15), b)};
  }
  return rows;
}

#else

/// Shuffles 8 consecutive coefficients, so that some of them are in the right lane for their row.
/// Rows that need different lanes share a shuffle, since a blend is cheaper than another one.
struct Shuffle {
  alignas(32) std::array<uint8_t, 32> bytes;
  int first;  ///< The number of the first coefficient.
  /// For each of a pair's rows, a bit for each lane that it takes from the result.
  std::array<uint8_t, 8> lanes;
  uint8_t taken_lanes;
};

struct Shuffles {
  std::array<Shuffle, 64> all;
  size_t count;
};

constexpr Shuffles kShuffles = [] {
  Shuffles shuffles{};
  for (int first = 0; first < 64; first += 8) {
    const size_t start = shuffles.count;
    for (int row = 0; row < 8; ++row) {
      uint8_t lanes = 0;
      for (int k = first; k < first + 8; ++k) {
        if (kPairOffsets[k] / 16 == row) lanes |= 1 << kPairOffsets[k] % 8;
      }
      if (lanes == 0) continue;
      size_t number = start;
      while ((shuffles.all[number].taken_lanes & lanes) != 0) ++number;
      shuffles.count = std::max(shuffles.count, number + 1);
      Shuffle& shuffle = shuffles.all[number];
      shuffle.first = first;
      shuffle.lanes[row] = lanes;
      shuffle.taken_lanes |= lanes;
      for (int k = first; k < first + 8; ++k) {
        if (kPairOffsets[k] / 16 != row) continue;
        for (const int byte : {0, 1, 16, 17}) {
          shuffle.bytes[kPairOffsets[k] % 8 * 2 + byte] = k % 8 * 2 + byte % 2;
        }
      }
    }
  }
  return shuffles;
}();

// Takes the lanes of each block that have a bit in `kLanes` from `yes`.
template <int kLanes>
FEEDLINE_VECTOR_INLINE Vec<int16_t> blend_lanes(Vec<int16_t> no, Vec<int16_t> yes) {
#if HWY_TARGET == HWY_AVX2
  return {_mm256_blend_epi16(no.raw, yes.raw, kLanes)};
#else
  static constexpr std::array<int16_t, 8> kBits{1, 2, 4, 8, 16, 32, 64, 128};
  return hn::IfThenElse((load(kBits.data()) & splat<int16_t>(kLanes)) == splat<int16_t>(0), no,
                        yes);
#endif
}

template <size_t kNumber = 0, size_t... kRow>
FEEDLINE_VECTOR_INLINE void distribute(const int16_t* left, const int16_t* right,
                                       std::array<Vec<int16_t>, 8>& rows,
                                       std::index_sequence<kRow...> all_rows) {
  if constexpr (kNumber < kShuffles.count) {
    constexpr const Shuffle& kShuffle = kShuffles.all[kNumber];
    const auto part = as<uint8_t>(load_blocks(left + kShuffle.first, right + kShuffle.first));
    const auto placed = as<int16_t>(hn::TableLookupBytes(part, load(kShuffle.bytes.data())));
    ((rows[kRow] = kShuffle.lanes[kRow] == 0
                       ? rows[kRow]
                       : blend_lanes<kShuffle.lanes[kRow]>(rows[kRow], placed)),
     ...);
    distribute<kNumber + 1>(left, right, rows, all_rows);
  }
}

/// Returns the rows of the pair that two blocks make. Vectors of one block get only `left`.
FEEDLINE_VECTOR_INLINE std::array<Vec<int16_t>, 8> load_pair(const int16_t* left,
                                                             const int16_t* right) {
  std::array<Vec<int16_t>, 8> rows;
  rows.fill(splat<int16_t>(0));
  distribute(left, right, rows, std::make_index_sequence<8>());
  return rows;
}

#endif

}  // namespace
}  // namespace feedline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
