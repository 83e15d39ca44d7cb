#include "backends/cpu/image/resample_kernels.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/with_avx512.h"
#include "plan/resample_axis.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/image/resample_kernels.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace feedline::cpu::HWY_NAMESPACE {
namespace {

using Sums = Vec<int32_t>;
constexpr int64_t kSums = kBytes / 4;

FEEDLINE_VECTOR_INLINE Sums rounding() { return splat<int32_t>(1 << (kWeightBits - 1)); }

FEEDLINE_VECTOR_INLINE Vec<int16_t> narrow(Sums a, Sums b) {
  return pack_words(hn::ShiftRight<kWeightBits>(a), hn::ShiftRight<kWeightBits>(b));
}

// Loads block i of a vector from `bytes + starts[i]`.
template <typename D = Tag<uint8_t>>
FEEDLINE_VECTOR_INLINE hn::Vec<D> gather_blocks(const uint8_t* bytes, const int32_t* starts) {
  constexpr size_t kCount = hn::MaxLanes(D()) / 16;
  if constexpr (kCount == 1) {
    return hn::LoadU(D(), bytes + *starts);
  } else {
    return hn::Combine(D(), gather_blocks<hn::Half<D>>(bytes, starts + kCount / 2),
                       gather_blocks<hn::Half<D>>(bytes, starts));
  }
}

// Gives each output from `x` on its taps `k` and `k + 1`, as words.
template <RowFilter::Shape kShape>
FEEDLINE_VECTOR_INLINE Vec<int16_t> pair_of_taps(const RowFilter& filter, const uint8_t* in,
                                                 size_t x, int64_t k) {
  const auto shuffle = load(filter.shuffles + 4 * x);
  const int32_t* starts = filter.starts + x / 4;
  if constexpr (kShape == RowFilter::Shape::kQuads) {
    return as<int16_t>(hn::TableLookupBytesOr0(gather_blocks(in + k, starts), shuffle));
  } else {
#if HWY_TARGET == HWY_AVX3_DL
    constexpr uint64_t kLowBytes = 0x5555555555555555;
    return {_mm512_maskz_permutexvar_epi8(kLowBytes, (shuffle + splat<uint8_t>(k)).raw,
                                          load(in + *starts).raw)};
#else
    return as<int16_t>(
        hn::TableLookupBytesOr0(hn::LoadDup128(Tag<uint8_t>(), in + *starts + k), shuffle));
#endif
  }
}

// Returns the sums for the outputs from `x` on. `kTaps` is 0 if the number of taps is known only at
// run time.
template <RowFilter::Shape kShape, int kTaps>
FEEDLINE_VECTOR_INLINE Sums quad_sums(const RowFilter& filter, const uint8_t* in, size_t x) {
  const int64_t taps = kTaps != 0 ? kTaps : filter.taps;
  const int16_t* weights = filter.weights + (x - x % 16) * taps + 2 * (x % 16);
  Sums sums = rounding();
  for (int64_t k = 0; k < taps; k += 2) {
    sums += multiply_pairs(pair_of_taps<kShape>(filter, in, x, k), load(weights + 16 * k));
  }
  return sums;
}

// Each block gets four partial sums of one output, from `x` on.
FEEDLINE_VECTOR_INLINE Sums partial_sums(const RowFilter& filter, const uint8_t* in, size_t x) {
  const int16_t* weights = filter.weights + (x - x % 4) * filter.taps + 8 * (x % 4);
  Sums sums = splat<int32_t>(0);
  int64_t k = 0;
  for (; k + 16 <= filter.taps; k += 16) {
    const auto bytes = gather_blocks(in + k, filter.starts + x);
    sums += multiply_pairs(widen_low(bytes), load(weights + 4 * k)) +
            multiply_pairs(widen_high(bytes), load(weights + 4 * (k + 8)));
  }
  if (k == filter.taps) return sums;
  return sums +
         multiply_pairs(widen_low(gather_blocks(in + k, filter.starts + x)), load(weights + 4 * k));
}

FEEDLINE_VECTOR_INLINE Sums wide_sums(const RowFilter& filter, const uint8_t* in, size_t x) {
  const Sums a = partial_sums(filter, in, x);
  const Sums b = partial_sums(filter, in, x + kBlocks);
  const Sums c = partial_sums(filter, in, x + 2 * kBlocks);
  const Sums d = partial_sums(filter, in, x + 3 * kBlocks);
  const auto ab = as<int64_t>(zip_low(a, b) + zip_high(a, b));
  const auto cd = as<int64_t>(zip_low(c, d) + zip_high(c, d));
  const Sums sums = as<int32_t>(zip_low(ab, cd)) + as<int32_t>(zip_high(ab, cd));
  return as<int32_t>(order_packed(as<uint8_t>(sums))) + rounding();
}

struct Rows {
  const uint8_t* in;
  int64_t in_stride;
  uint8_t* out;
  int64_t out_stride;
};

// The filter is loaded once for all channels. It is passed by value, so that the compiler knows
// that no store changes it.
template <auto kSum, int kChannels>
void filter_rows(const RowFilter filter, const Rows rows) {
  // With AVX-512, a step makes half a vector of bytes, so that less of a row's last step is
  // padding.
  constexpr size_t kStep = std::min<size_t>(kBytes, RowFilter::kGroup);
  constexpr size_t kHalves = 2 * kStep / kBytes;
  for (size_t x = 0; x < static_cast<size_t>(filter.outputs); x += kStep) {
    std::array<std::array<Vec<int16_t>, kHalves>, kChannels> words;
#pragma GCC unroll 2
    for (size_t half = 0; half < kHalves; ++half) {
#pragma GCC unroll 3
      for (int c = 0; c < kChannels; ++c) {
        const uint8_t* in = rows.in + c * rows.in_stride;
        const size_t at = x + 2 * half * kSums;
        words[c][half] = narrow(kSum(filter, in, at), kSum(filter, in, at + kSums));
      }
    }
#pragma GCC unroll 3
    for (int c = 0; c < kChannels; ++c) {
      const auto bytes = order_packed(pack_bytes(words[c].front(), words[c].back()));
      uint8_t* out = rows.out + c * rows.out_stride + x;
      if constexpr (kHalves == 1) {
        hn::StoreU(hn::LowerHalf(bytes), hn::Half<Tag<uint8_t>>(), out);
      } else {
        store(bytes, out);
      }
    }
  }
}

template <auto kSum>
void filter_each(const RowFilter& filter, int channels, Rows rows) {
  for (int c = 0; c < channels; ++c, rows.in += rows.in_stride, rows.out += rows.out_stride) {
    filter_rows<kSum, 1>(filter, rows);
  }
}

void across(const RowFilter& filter, int channels, const uint8_t* in, int64_t in_stride,
            uint8_t* out, int64_t out_stride) {
  using enum RowFilter::Shape;
  const Rows rows{in, in_stride, out, out_stride};
  if (filter.shape == kWide) {
    filter_each<wide_sums>(filter, channels, rows);
  } else if (filter.shape == kQuads) {
    filter_each<quad_sums<kQuads, 0>>(filter, channels, rows);
  } else if (channels != 3 || filter.taps > 4) {
    filter_each<quad_sums<kShared, 0>>(filter, channels, rows);
  } else if (filter.taps == 4) {
    filter_rows<quad_sums<kShared, 4>, 3>(filter, rows);
  } else {
    filter_rows<quad_sums<kShared, 2>, 3>(filter, rows);
  }
}

template <int kTaps>
void mix_rows(const uint8_t* const* HWY_RESTRICT rows, int64_t offset,
              const int16_t* HWY_RESTRICT weights, int any_taps, uint8_t* HWY_RESTRICT out,
              int width) {
  const int taps = kTaps != 0 ? kTaps : any_taps;
  const auto zero = splat<uint8_t>(0);
  for (int64_t x = 0; x < width; x += kBytes) {
    Sums a = rounding();
    Sums b = a;
    Sums c = a;
    Sums d = a;
    for (int k = 0; k < taps; k += 2) {
      int32_t both = 0;
      std::memcpy(&both, weights + k, sizeof both);
      const auto pair = as<int16_t>(splat(both));
      const auto upper = load(rows[k] + offset + x);
      const auto lower = load(rows[k + 1] + offset + x);
      const auto left = zip_low(upper, lower);
      const auto right = zip_high(upper, lower);
      a += multiply_pairs(as<int16_t>(zip_low(left, zero)), pair);
      b += multiply_pairs(as<int16_t>(zip_high(left, zero)), pair);
      c += multiply_pairs(as<int16_t>(zip_low(right, zero)), pair);
      d += multiply_pairs(as<int16_t>(zip_high(right, zero)), pair);
    }
    store(pack_bytes(narrow(a, b), narrow(c, d)), out + x);
  }
}

void down(const uint8_t* const* rows, int64_t offset, const int16_t* weights, int taps,
          uint8_t* out, int width) {
  if (taps == 2) {
    mix_rows<2>(rows, offset, weights, taps, out, width);
  } else if (taps == 4) {
    mix_rows<4>(rows, offset, weights, taps, out, width);
  } else {
    mix_rows<0>(rows, offset, weights, taps, out, width);
  }
}

ResampleKernels kernels() {
  constexpr bool kIsAvx512 = HWY_TARGET == HWY_AVX3_DL;
  return {across, down, kIsAvx512, kIsAvx512 ? "AVX-512" : hwy::TargetName(HWY_TARGET)};
}

}  // namespace
}  // namespace feedline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline::cpu {

HWY_EXPORT(kernels);
ResampleKernels resample_kernels() { return FEEDLINE_DISPATCH(kernels)(); }

}  // namespace feedline::cpu
#endif
