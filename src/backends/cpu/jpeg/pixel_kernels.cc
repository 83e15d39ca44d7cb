#include "backends/cpu/jpeg/pixel_kernels.h"

#include "backends/cpu/jpeg/block_pairs.h"
#include "codecs/image/jpeg/portable/pixels.h"
#include "core/with_avx512.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/jpeg/pixel_kernels.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/jpeg/idct-inl.h"
#include "backends/cpu/jpeg/zigzag-inl.h"
#include "backends/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace feedline::cpu::HWY_NAMESPACE {
namespace {

// Transforms kIdctBlocks blocks.
template <int kSide>
FEEDLINE_VECTOR_INLINE void idct_blocks(const int16_t* left, const int16_t* right,
                                        const int16_t* quantizers, uint8_t* out, int64_t stride) {
  const auto rows = load_pair(left, right);
  const auto operand = [&](size_t i) HWY_ATTR {
    return rows[i] * load(quantizers + kPairSize / rows.size() * i);
  };
#if HWY_TARGET == HWY_AVX3_DL
  idct_operands<kSide>({operand(0), operand(1), operand(2), operand(3)}, out, stride);
#else
  idct_operands<kSide>({operand(0), operand(2), operand(4), operand(6)},
                       {operand(1), operand(3), operand(5), operand(7)}, out, stride);
#endif
}

template <int kSide>
void idct_row(const PairRow row) {
  for (int64_t pair = 0; pair < row.count; ++pair) {
    for (int block = 0; block < 2; block += kSide == 1 ? 1 : kIdctBlocks) {
      const int16_t* in = row.pairs + pair * row.pair_stride + block * row.right_block;
      uint8_t* out = row.out + (2 * pair + block) * kSide;
      if constexpr (kSide == 1) {
        *out = fl_jpeg_block_mean(static_cast<int16_t>(*in * *row.quantizers));
      } else {
        idct_blocks<kSide>(in, in + row.right_block, row.quantizers, out, row.row_stride);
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
PixelKernels pixel_kernels() { return FEEDLINE_DISPATCH(kernels)(); }

}  // namespace feedline::cpu
#endif
