// The IDCT in vector code. Highway includes this file once for each target instruction set.

#if defined(FEEDLINE_IDCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FEEDLINE_IDCT_INL_H
#undef FEEDLINE_IDCT_INL_H
#else
#define FEEDLINE_IDCT_INL_H
#endif

#include <array>
#include <cstring>

#include "backends/cpu/vectors-inl.h"
#include "codecs/image/jpeg/portable/pixels.h"

HWY_BEFORE_NAMESPACE();
namespace feedline::cpu::HWY_NAMESPACE {
namespace {

using Words = Vec<int16_t>;
using Sums = Vec<int32_t>;
/// The frequencies (0, 4), (2, 6), (1, 3) and (5, 7) of four lines in each block.
using Operands = std::array<Words, 4>;

FEEDLINE_VECTOR_INLINE Sums weigh(Words pairs, int first, int second) {
  const auto both = static_cast<uint32_t>(second) << 16 | static_cast<uint16_t>(first);
  return multiply_pairs(pairs, as<int16_t>(splat(both)));
}

template <int kSide>
FEEDLINE_VECTOR_INLINE Sums weigh(Words pairs, int at, int first, int second) {
  return weigh(pairs, fl_jpeg_idct_weight(kSide, at, first),
               fl_jpeg_idct_weight(kSide, at, second));
}

template <int kSide, int kShift>
FEEDLINE_VECTOR_INLINE std::array<Sums, kSide> idct_pass(const Operands& in, int bias) {
  const Sums rounding = splat(bias + (1 << (kShift - 1)));
  std::array<Sums, kSide / 2> even;
  if constexpr (kSide == 2) {
    // +32768 does not fit 16 bits.
    even[0] = rounding - weigh(in[0], -fl_jpeg_idct_weight(2, 0, 0), 0);
  } else {
#pragma GCC unroll 2
    for (int at = 0; at < kSide / 4; ++at) {
      // The even half is itself mirrored.
      const Sums flat = weigh<kSide>(in[0], at, 0, 4) + rounding;
      const Sums wave = weigh<kSide>(in[1], at, 2, 6);
      even[at] = flat + wave;
      even[kSide / 2 - 1 - at] = flat - wave;
    }
  }
  std::array<Sums, kSide> out;
#pragma GCC unroll 4
  for (int at = 0; at < kSide / 2; ++at) {
    const Sums odd = weigh<kSide>(in[2], at, 1, 3) + weigh<kSide>(in[3], at, 5, 7);
    out[at] = hn::ShiftRight<kShift>(even[at] + odd);
    out[kSide - 1 - at] = hn::ShiftRight<kShift>(even[at] - odd);
  }
  return out;
}

// Turns four columns of four values into the bytes of four rows.
FEEDLINE_VECTOR_INLINE Vec<uint32_t> to_rows(Sums a, Sums b, Sums c, Sums d) {
  alignas(16) static constexpr std::array<uint8_t, 16> kByRow{0, 4, 8,  12, 1, 5, 9,  13,
                                                              2, 6, 10, 14, 3, 7, 11, 15};
  return as<uint32_t>(hn::TableLookupBytes(pack_bytes(pack_words(a, b), pack_words(c, d)),
                                           hn::LoadDup128(Tag<uint8_t>(), kByRow.data())));
}

/// How many of the JPEG's blocks are transformed at once.
constexpr int kIdctBlocks = kBlocks == 1 ? 1 : 2;

// Stores a result of `to_rows` for a reduced size.
template <int kSide>
FEEDLINE_VECTOR_INLINE void store_reduced(Vec<uint32_t> blocks, uint8_t* out, int64_t stride) {
  std::array<uint32_t, kBytes / 4> rows;
  store(blocks, rows.data());
  for (int block = 0; block < kIdctBlocks; ++block) {
    for (int y = 0; y < kSide; ++y) {
      std::memcpy(out + y * stride + block * kSide, &rows[4 * block + y], kSide);
    }
  }
}

#if HWY_TARGET == HWY_AVX3_DL

// Takes the first, or the second, pair of words from each of the four rows in `a` and `b`.
template <bool kSecond>
FEEDLINE_VECTOR_INLINE Words pick_pairs(Words a, Words b) {
  return as<int16_t>(
      Vec<float>{_mm512_shuffle_ps(as<float>(a).raw, as<float>(b).raw, kSecond ? 0xDD : 0x88)});
}

// Stores four rows of 16 samples. `left` and `right` hold each block's columns 0 to 3 and 4 to 7.
template <int kFirst>
FEEDLINE_VECTOR_INLINE void store_four_rows(Vec<uint8_t> left, Vec<uint8_t> right, uint8_t* out,
                                            int64_t stride) {
  alignas(64) static constexpr auto kOrder = [] {
    std::array<uint8_t, 64> order{};
    for (int i = 0; i < 64; ++i)
      order[i] = i % 8 / 4 * 64 + kFirst * 8 + i % 16 / 8 * 16 + i % 4 * 4 + i / 16;
    return order;
  }();
  const __m512i rows = _mm512_permutex2var_epi8(left.raw, load(kOrder.data()).raw, right.raw);
  const auto row = [&](int y) { return reinterpret_cast<__m128i*>(out + (kFirst + y) * stride); };
  _mm_storeu_si128(row(0), _mm512_castsi512_si128(rows));
  _mm_storeu_si128(row(1), _mm512_extracti32x4_epi32(rows, 1));
  _mm_storeu_si128(row(2), _mm512_extracti32x4_epi32(rows, 2));
  _mm_storeu_si128(row(3), _mm512_extracti32x4_epi32(rows, 3));
}

/// Transforms two blocks. The operands are dequantized. Their lower halves hold the columns 0, 4, 2
/// and 6 of both blocks, and their upper halves the columns 1, 3, 5 and 7.
template <int kSide>
FEEDLINE_VECTOR_INLINE void idct_operands(const Operands& in, uint8_t* out, int64_t stride) {
  constexpr int kShift = 13 - kSide / 4;
  const auto rows = idct_pass<kSide, kShift>(in, 0);
  const auto two_rows = [&](int y)
                            HWY_ATTR { return pack_words(rows[y % kSide], rows[(y + 1) % kSide]); };
  const Words first_top = pick_pairs<false>(two_rows(0), two_rows(2));
  const Words first_bottom = pick_pairs<false>(two_rows(4), two_rows(6));
  const Words second_top = pick_pairs<true>(two_rows(0), two_rows(2));
  const Words second_bottom = pick_pairs<true>(two_rows(4), two_rows(6));

  // From here on, a lower half holds the top four rows of both blocks, and an upper half the rest.
  const Tag<int16_t> words;
  const auto columns =
      idct_pass<kSide, kShift + 7>({hn::ConcatLowerLower(words, first_bottom, first_top),
                                    hn::ConcatLowerLower(words, second_bottom, second_top),
                                    hn::ConcatUpperUpper(words, first_bottom, first_top),
                                    hn::ConcatUpperUpper(words, second_bottom, second_top)},
                                   128 << (kShift + 7));
  if constexpr (kSide == 8) {
    const auto left =
        pack_bytes(pack_words(columns[0], columns[1]), pack_words(columns[2], columns[3]));
    const auto right =
        pack_bytes(pack_words(columns[4], columns[5]), pack_words(columns[6], columns[7]));
    store_four_rows<0>(left, right, out, stride);
    store_four_rows<4>(left, right, out, stride);
  } else {
    store_reduced<kSide>(to_rows(columns[0], columns[1], columns[2 % kSide], columns[3 % kSide]),
                         out, stride);
  }
}

#else

// Transposes four rows of four pairs of words.
FEEDLINE_VECTOR_INLINE Operands transpose(Words a, Words b, Words c, Words d) {
  const auto ab_low = as<int64_t>(zip_low(as<int32_t>(a), as<int32_t>(b)));
  const auto ab_high = as<int64_t>(zip_high(as<int32_t>(a), as<int32_t>(b)));
  const auto cd_low = as<int64_t>(zip_low(as<int32_t>(c), as<int32_t>(d)));
  const auto cd_high = as<int64_t>(zip_high(as<int32_t>(c), as<int32_t>(d)));
  return {as<int16_t>(zip_low(ab_low, cd_low)), as<int16_t>(zip_high(ab_low, cd_low)),
          as<int16_t>(zip_low(ab_high, cd_high)), as<int16_t>(zip_high(ab_high, cd_high))};
}

// Each block of `rows` holds two rows of 8 samples.
FEEDLINE_VECTOR_INLINE void store_two_rows(Vec<uint32_t> rows, uint8_t* out, int64_t stride) {
  const hn::Half<Tag<uint8_t> > half;
#if HWY_TARGET == HWY_AVX2
  const Vec<uint8_t> bytes{_mm256_permute4x64_epi64(rows.raw, 0xD8)};
#else
  const auto bytes = as<uint8_t>(rows);
#endif
  hn::StoreU(hn::LowerHalf(half, bytes), half, out);
  hn::StoreU(hn::UpperHalf(half, bytes), half, out + stride);
}

/// Transforms kIdctBlocks blocks. The operands are dequantized, and hold the columns 0, 4, 2 and 6,
/// and the columns 1, 3, 5 and 7.
template <int kSide>
FEEDLINE_VECTOR_INLINE void idct_operands(const Operands& even_columns, const Operands& odd_columns,
                                          uint8_t* out, int64_t stride) {
  constexpr int kShift = 13 - kSide / 4;
  const auto left = idct_pass<kSide, kShift>(even_columns, 0);
  const auto right = idct_pass<kSide, kShift>(odd_columns, 0);
  const auto row = [&](int y) HWY_ATTR { return pack_words(left[y % kSide], right[y % kSide]); };

#pragma GCC unroll 2
  for (int top = 0; top < kSide; top += 4) {
    const auto columns = idct_pass<kSide, kShift + 7>(
        transpose(row(top), row(top + 1), row(top + 2), row(top + 3)), 128 << (kShift + 7));
    const auto first = to_rows(columns[0], columns[1], columns[2 % kSide], columns[3 % kSide]);
    if constexpr (kSide == 8) {
      const auto second = to_rows(columns[4], columns[5], columns[6], columns[7]);
      store_two_rows(zip_low(first, second), out + top * stride, stride);
      store_two_rows(zip_high(first, second), out + (top + 2) * stride, stride);
    } else {
      store_reduced<kSide>(first, out, stride);
    }
  }
}

#endif

}  // namespace
}  // namespace feedline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
