#include "backends/cpu/image/filter_kernels.h"

#include <cstdlib>

#include "plan/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/image/filter_kernels.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace feedline::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kWords = kBytes / 2;

// Stores words that were widened from the low and high halves of blocks, in their original order.
FEEDLINE_VECTOR_INLINE void store_widened(Vec<int16_t> low, Vec<int16_t> high, int16_t* to) {
  const Tag<int16_t> words;
  store(kBytes > 16 ? hn::ConcatLowerLower(words, high, low) : low, to);
  store(kBytes > 16 ? hn::ConcatUpperUpper(words, high, low) : high, to + kWords);
}

/// The sum for one vector of outputs.
struct BlurSum {
  Vec<int16_t> value;
  Vec<int16_t> twice_centre;

  explicit FEEDLINE_VECTOR_INLINE BlurSum(Vec<int16_t> centre)
      : value(centre), twice_centre(centre + centre) {}

  FEEDLINE_VECTOR_INLINE void add(Vec<int16_t> both_sides, Vec<int16_t> weight) {
    value += times_fraction(both_sides - twice_centre, weight);
  }
};

// Adds the bytes of `a` and `b` as words with kBlurValueBits fractional bits, for the low or the
// high half of each block.
template <bool kHigh>
FEEDLINE_VECTOR_INLINE Vec<int16_t> add_widened(Vec<uint8_t> a, Vec<uint8_t> b) {
#if HWY_TARGET == HWY_AVX2
  return {_mm256_maddubs_epi16((kHigh ? zip_high(a, b) : zip_low(a, b)).raw,
                               _mm256_set1_epi8(1 << kBlurValueBits))};
#else
  return hn::ShiftLeft<kBlurValueBits>(kHigh ? widen_high(a) + widen_high(b)
                                             : widen_low(a) + widen_low(b));
#endif
}

void blur_down(Strip in, Strip words, int channels, int width, std::span<const int16_t> weights) {
  const auto zero = splat<uint8_t>(0);
  for (int c = 0; c < channels; ++c) {
    for (int y = 0; y < in.rows; ++y) {
      auto* to = reinterpret_cast<int16_t*>(words.row(c, y));
      for (int64_t x = 0; x < width; x += kBytes) {
        const uint8_t* above = in.row(c, y) + x;
        const uint8_t* below = above;
        BlurSum low(add_widened<false>(load(above), zero));
        BlurSum high(add_widened<true>(load(above), zero));
        for (const int16_t weight : weights) {
          above -= in.row_stride;
          below += in.row_stride;
          low.add(add_widened<false>(load(above), load(below)), splat(weight));
          high.add(add_widened<true>(load(above), load(below)), splat(weight));
        }
        store_widened(low.value, high.value, to + x);
      }
    }
  }
}

void mirror_words(Strip words, int channels, int count) {
  const hn::FixedTag<int16_t, kMirrorGroup> group;
  const int first = count < 0 ? count : 1;
  for (int x = first; x < first + std::abs(count); x += kMirrorGroup) {
    for (int c = 0; c < channels; ++c) {
      for (int y = 0; y < words.rows; ++y) {
        auto* edge = reinterpret_cast<int16_t*>(words.row(c, y));
        hn::StoreU(hn::Reverse(group, hn::LoadU(group, edge - x - (kMirrorGroup - 1))), group,
                   edge + x);
      }
    }
  }
}

void blur_across(Strip words, Strip out, int channels, int width,
                 std::span<const int16_t> weights) {
  for (int c = 0; c < channels; ++c) {
    for (int y = 0; y < words.rows; ++y) {
      const auto* from = reinterpret_cast<const int16_t*>(words.row(c, y));
      for (int64_t x = 0; x < width; x += kBytes) {
        const int16_t* left = from + x;
        const int16_t* right = left;
        BlurSum first(load(left));
        BlurSum second(load(left + kWords));
        for (const int16_t weight : weights) {
          --left;
          ++right;
          first.add(load(left) + load(right), splat(weight));
          second.add(load(left + kWords) + load(right + kWords), splat(weight));
        }
        store(
            narrow(round_off<kBlurValueBits>(first.value), round_off<kBlurValueBits>(second.value)),
            out.row(c, y) + x);
      }
    }
  }
}

template <bool kLargest>
struct Extreme {
  int count;
  int64_t step;

  HWY_INLINE Vec<uint8_t> operator()(const uint8_t* in) const {
    auto result = load(in);
    for (int i = 1; i < count; ++i) {
      const auto next = load(in + i * step);
      result = kLargest ? hn::Max(result, next) : hn::Min(result, next);
    }
    return result;
  }
};

void extreme(Strip in, Strip out, int channels, int width, int count, int64_t step, bool largest) {
  if (largest) {
    for_each_vector(in, out, channels, width, Extreme<true>{count, step});
  } else {
    for_each_vector(in, out, channels, width, Extreme<false>{count, step});
  }
}

struct Smooth {
  int64_t row_stride;

  HWY_INLINE Vec<uint8_t> operator()(const uint8_t* in) const {
    const auto half = splat<int16_t>(13 / 2);
    auto low = hn::ShiftLeft<2>(widen_low(load(in))) + half;
    auto high = hn::ShiftLeft<2>(widen_high(load(in))) + half;
    for (const uint8_t* row : {in - row_stride, in, in + row_stride}) {
      for (int x = -1; x <= 1; ++x) {
        low += widen_low(load(row + x));
        high += widen_high(load(row + x));
      }
    }
    const auto thirteenth = splat<int16_t>(5042);  // Exact for every sum that can come up.
    return pack_bytes(hn::MulHigh(low, thirteenth), hn::MulHigh(high, thirteenth));
  }
};

void smooth(Strip in, Strip out, int channels, int width) {
  for_each_vector(in, out, channels, width, Smooth{in.row_stride});
}

FilterKernels filters() { return {blur_down, mirror_words, blur_across, extreme, smooth}; }

}  // namespace
}  // namespace feedline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline::cpu {

HWY_EXPORT(filters);
FilterKernels filter_kernels() { return HWY_DYNAMIC_DISPATCH(filters)(); }

}  // namespace feedline::cpu
#endif
