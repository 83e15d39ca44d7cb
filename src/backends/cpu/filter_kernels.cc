#include "backends/cpu/filter_kernels.h"

#include "plan/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/filter_kernels.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace feedline::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kWords = kBytes / 2;
constexpr hn::Half<Tag<uint8_t>> kHalfBytes;

FEEDLINE_VECTOR_INLINE Vec<int16_t> load_as_words(const uint8_t* bytes) {
  return hn::PromoteTo(Tag<int16_t>(), hn::LoadU(kHalfBytes, bytes));
}

void blur_down(Strip in, Strip words, int channels, int width, std::span<const int16_t> weights) {
  for (int c = 0; c < channels; ++c) {
    for (int y = 0; y < in.rows; ++y) {
      auto* to = reinterpret_cast<int16_t*>(words.row(c, y));
      for (int64_t x = 0; x < width; x += kWords) {
        const uint8_t* above = in.row(c, y) + x;
        const uint8_t* below = above;
        const auto centre = load_as_words(above);
        const auto twice = centre + centre;
        auto sum = hn::ShiftLeft<kBlurValueBits>(centre);
        for (const int16_t weight : weights) {
          above -= in.row_stride;
          below += in.row_stride;
          const auto difference = load_as_words(above) + load_as_words(below) - twice;
          sum += times_fraction(hn::ShiftLeft<kBlurValueBits>(difference), splat(weight));
        }
        store(sum, to + x);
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
        auto first = load(left);
        auto second = load(left + kWords);
        const auto twice_first = first + first;
        const auto twice_second = second + second;
        for (const int16_t weight : weights) {
          --left;
          ++right;
          first += times_fraction(load(left) + load(right) - twice_first, splat(weight));
          second += times_fraction(load(left + kWords) + load(right + kWords) - twice_second,
                                   splat(weight));
        }
        uint8_t* to = out.row(c, y) + x;
        hn::StoreU(hn::DemoteTo(kHalfBytes, round_off<kBlurValueBits>(first)), kHalfBytes, to);
        hn::StoreU(hn::DemoteTo(kHalfBytes, round_off<kBlurValueBits>(second)), kHalfBytes,
                   to + kWords);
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

FilterKernels filters() { return {blur_down, blur_across, extreme, smooth}; }

}  // namespace
}  // namespace feedline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline::cpu {

HWY_EXPORT(filters);
FilterKernels filter_kernels() { return HWY_DYNAMIC_DISPATCH(filters)(); }

}  // namespace feedline::cpu
#endif
