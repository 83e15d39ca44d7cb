#include "backends/cpu/image/resample_kernels.h"

#include <array>
#include <cstring>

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

// Returns the sums for the outputs from `x` on. `kTaps` is 0 if the number of taps is known only at
// run time.
template <RowFilter::Shape kShape, int kTaps>
FEEDLINE_VECTOR_INLINE Sums quad_sums(const RowFilter& filter, const uint8_t* in, size_t x) {
  const int64_t taps = kTaps != 0 ? kTaps : filter.taps;
  const auto shuffle = load(filter.shuffles + 4 * x);
  const int16_t* weights = filter.weights + (x - x % 8) * taps + 2 * (x % 8);
  const uint8_t* low = in + filter.starts[x / 4];
  const uint8_t* high = in + filter.starts[(x + kSums - 1) / 4];
  Sums sums = rounding();
  for (int64_t k = 0; k < taps; k += 2) {
    const auto bytes = kShape == RowFilter::Shape::kShared ? hn::LoadDup128(Tag<uint8_t>(), low + k)
                                                           : load_blocks(low + k, high + k);
    sums +=
        multiply_pairs(as<int16_t>(hn::TableLookupBytesOr0(bytes, shuffle)), load(weights + 8 * k));
  }
  return sums;
}

// Four partial sums for output `x` in the first block, and for `x + 4` in the second.
FEEDLINE_VECTOR_INLINE Sums partial_sums(const RowFilter& filter, const uint8_t* in, size_t x) {
  const size_t other = x + kSums - 4;
  const uint8_t* low = in + filter.starts[x];
  const uint8_t* high = in + filter.starts[other];
  Sums sums = splat<int32_t>(0);
  for (int k = 0; k < filter.taps; k += RowFilter::kWideTaps) {
    const auto words = zip_low(load_blocks(low + k, high + k), splat<uint8_t>(0));
    sums +=
        multiply_pairs(as<int16_t>(words), load_blocks(filter.weights + x * filter.taps + k,
                                                       filter.weights + other * filter.taps + k));
  }
  return sums;
}

FEEDLINE_VECTOR_INLINE Sums wide_sums(const RowFilter& filter, const uint8_t* in, size_t x) {
  const Sums a = partial_sums(filter, in, x);
  const Sums b = partial_sums(filter, in, x + 1);
  const Sums c = partial_sums(filter, in, x + 2);
  const Sums d = partial_sums(filter, in, x + 3);
  const auto ab = as<int64_t>(zip_low(a, b) + zip_high(a, b));
  const auto cd = as<int64_t>(zip_low(c, d) + zip_high(c, d));
  return as<int32_t>(zip_low(ab, cd)) + as<int32_t>(zip_high(ab, cd)) + rounding();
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
  for (size_t x = 0; x < static_cast<size_t>(filter.outputs); x += kBytes) {
    std::array<std::array<Vec<int16_t>, 2>, kChannels> words;
#pragma GCC unroll 2
    for (size_t half = 0; half < 2; ++half) {
#pragma GCC unroll 3
      for (int c = 0; c < kChannels; ++c) {
        const uint8_t* in = rows.in + c * rows.in_stride;
        const size_t at = x + 2 * half * kSums;
        words[c][half] = narrow(kSum(filter, in, at), kSum(filter, in, at + kSums));
      }
    }
#pragma GCC unroll 3
    for (int c = 0; c < kChannels; ++c) {
      store(order_packed(pack_bytes(words[c][0], words[c][1])), rows.out + c * rows.out_stride + x);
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

ResampleKernels kernels() { return {across, down}; }

}  // namespace
}  // namespace feedline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline::cpu {

HWY_EXPORT(kernels);
ResampleKernels resample_kernels() { return HWY_DYNAMIC_DISPATCH(kernels)(); }

}  // namespace feedline::cpu
#endif
