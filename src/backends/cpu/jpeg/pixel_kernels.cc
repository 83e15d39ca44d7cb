#include "backends/cpu/jpeg/pixel_kernels.h"

#include <array>
#include <cstring>

#include "backends/cpu/jpeg/block_pairs.h"
#include "codecs/image/jpeg/portable/pixels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/jpeg/pixel_kernels.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/vectors-inl.h"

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

// Transposes four rows of four pairs of words.
FEEDLINE_VECTOR_INLINE Operands transpose(Words a, Words b, Words c, Words d) {
  const auto ab_low = as<int64_t>(zip_low(as<int32_t>(a), as<int32_t>(b)));
  const auto ab_high = as<int64_t>(zip_high(as<int32_t>(a), as<int32_t>(b)));
  const auto cd_low = as<int64_t>(zip_low(as<int32_t>(c), as<int32_t>(d)));
  const auto cd_high = as<int64_t>(zip_high(as<int32_t>(c), as<int32_t>(d)));
  return {as<int16_t>(zip_low(ab_low, cd_low)), as<int16_t>(zip_high(ab_low, cd_low)),
          as<int16_t>(zip_low(ab_high, cd_high)), as<int16_t>(zip_high(ab_high, cd_high))};
}

// Turns four columns of four values into the bytes of four rows.
FEEDLINE_VECTOR_INLINE Vec<uint32_t> to_rows(Sums a, Sums b, Sums c, Sums d) {
  alignas(16) static constexpr std::array<uint8_t, 16> kByRow{0, 4, 8,  12, 1, 5, 9,  13,
                                                              2, 6, 10, 14, 3, 7, 11, 15};
  return as<uint32_t>(hn::TableLookupBytes(pack_bytes(pack_words(a, b), pack_words(c, d)),
                                           hn::LoadDup128(Tag<uint8_t>(), kByRow.data())));
}

// Each block of `rows` holds two rows of 8 samples.
FEEDLINE_VECTOR_INLINE void store_two_rows(Vec<uint32_t> rows, uint8_t* out, int64_t stride) {
  const hn::Half<Tag<uint8_t>> half;
#if HWY_TARGET == HWY_AVX2
  const Vec<uint8_t> bytes{_mm256_permute4x64_epi64(rows.raw, 0xD8)};
#else
  const auto bytes = as<uint8_t>(rows);
#endif
  hn::StoreU(hn::LowerHalf(half, bytes), half, out);
  hn::StoreU(hn::UpperHalf(half, bytes), half, out + stride);
}

// Transforms as many blocks as a vector has 16-byte parts.
template <int kSide>
FEEDLINE_VECTOR_INLINE void idct_blocks(const int16_t* in, const int16_t* quantizers, uint8_t* out,
                                        int64_t stride) {
  constexpr int kShift = 13 - kSide / 4;
  const auto operand = [&](int row)
                           HWY_ATTR { return load(in + 16 * row) * load(quantizers + 16 * row); };
  const auto left = idct_pass<kSide, kShift>({operand(0), operand(2), operand(4), operand(6)}, 0);
  const auto right = idct_pass<kSide, kShift>({operand(1), operand(3), operand(5), operand(7)}, 0);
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
      std::array<uint32_t, kBytes / 4> rows;
      store(first, rows.data());
      for (int block = 0; block < kBytes / 16; ++block) {
        for (int y = 0; y < kSide; ++y) {
          std::memcpy(out + y * stride + block * kSide, &rows[4 * block + y], kSide);
        }
      }
    }
  }
}

template <int kSide>
void idct_row(const PairRow row) {
  for (int64_t pair = 0; pair < row.count; ++pair) {
    for (int block = 0; block < 2; block += kSide == 1 ? 1 : kBytes / 16) {
      const int16_t* in = row.pairs + pair * row.pair_stride + block * kRightBlock;
      uint8_t* out = row.out + pair * row.out_step + block * kSide;
      if constexpr (kSide == 1) {
        *out = fl_jpeg_block_mean(static_cast<int16_t>(*in * *row.quantizers));
      } else {
        idct_blocks<kSide>(in, row.quantizers, out, row.row_stride);
      }
    }
  }
}

void idct(const PairRow& row, int block_side) {
  if (block_side == 8) {
    idct_row<8>(row);
  } else if (block_side == 4) {
    idct_row<4>(row);
  } else if (block_side == 2) {
    idct_row<2>(row);
  } else {
    idct_row<1>(row);
  }
}

FEEDLINE_VECTOR_INLINE Words mix(const uint8_t* near, const uint8_t* far) {
  const hn::Rebind<uint8_t, Tag<int16_t>> bytes;
  return hn::PromoteTo(Tag<int16_t>(), hn::LoadU(bytes, near)) * splat<int16_t>(3) +
         hn::PromoteTo(Tag<int16_t>(), hn::LoadU(bytes, far));
}

void stretch_across(const uint8_t* near, const uint8_t* far, int even_rounding, int odd_rounding,
                    uint8_t* out, int out_width) {
  for (int64_t x = 0; 2 * x < out_width; x += kBytes / 2) {
    const Words own = mix(near + x, far + x) * splat<int16_t>(3);
    const Words even = own + mix(near + x - 1, far + x - 1) + splat<int16_t>(even_rounding);
    const Words odd = own + mix(near + x + 1, far + x + 1) + splat<int16_t>(odd_rounding);
    const Words both = hn::ShiftRight<4>(even) | hn::ShiftLeft<8>(hn::ShiftRight<4>(odd));
    store(as<uint8_t>(both), out + 2 * x);
  }
}

void stretch_down(const uint8_t* near, const uint8_t* far, int rounding, uint8_t* out, int width) {
  const hn::Rebind<uint8_t, Tag<int16_t>> bytes;
  for (int64_t x = 0; x < width; x += kBytes / 2) {
    const Words sum = mix(near + x, far + x) + splat<int16_t>(rounding / 4);
    hn::StoreU(hn::DemoteTo(bytes, hn::ShiftRight<2>(sum)), bytes, out + x);
  }
}

struct Rgb {
  Words red;
  Words green;
  Words blue;
};

// For every input, these constants round as the 16-bit fractions of fl_jpeg_to_rgb do.
FEEDLINE_VECTOR_INLINE Rgb convert(Vec<uint8_t> y_words, Vec<uint8_t> cb_words,
                                   Vec<uint8_t> cr_words) {
  const Words y = as<int16_t>(y_words);
  const Words cb = as<int16_t>(cb_words) - splat<int16_t>(128);
  const Words cr = as<int16_t>(cr_words) - splat<int16_t>(128);
  const auto green = [](Words pairs) HWY_ATTR {
    return hn::ShiftRight<15>(weigh(pairs, -11277, -23401) + splat(1 << 14));
  };
  return {y + hn::MulFixedPoint15(cr + cr, splat<int16_t>(22970)),
          y + pack_words(green(zip_low(cb, cr)), green(zip_high(cb, cr))),
          y + cb + hn::MulFixedPoint15(cb, splat<int16_t>(25297))};
}

void to_rgb(const uint8_t* y, const uint8_t* cb, const uint8_t* cr, uint8_t* planes,
            int64_t plane_stride, int width) {
  const auto zero = splat<uint8_t>(0);
  for (int64_t x = 0; x < width; x += kBytes) {
    const auto luma = load(y + x);
    const auto blue = load(cb + x);
    const auto red = load(cr + x);
    const Rgb low = convert(zip_low(luma, zero), zip_low(blue, zero), zip_low(red, zero));
    const Rgb high = convert(zip_high(luma, zero), zip_high(blue, zero), zip_high(red, zero));
    store(pack_bytes(low.red, high.red), planes + x);
    store(pack_bytes(low.green, high.green), planes + plane_stride + x);
    store(pack_bytes(low.blue, high.blue), planes + 2 * plane_stride + x);
  }
}

PixelKernels kernels() { return {idct, stretch_across, stretch_down, to_rgb}; }

}  // namespace
}  // namespace feedline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline::cpu {

HWY_EXPORT(kernels);
PixelKernels pixel_kernels() { return HWY_DYNAMIC_DISPATCH(kernels)(); }

}  // namespace feedline::cpu
#endif
