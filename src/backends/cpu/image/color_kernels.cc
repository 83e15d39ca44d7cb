#include "backends/cpu/image/color_kernels.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "plan/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/image/color_kernels.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace feedline::cpu::HWY_NAMESPACE {
namespace {

constexpr Tag<uint8_t> kU8;

// Looks up a table of 256 bytes in 16 parts. A shuffle covers 16 entries, and gives 0 for an index
// with its top bit set.
struct LookUp {
  const uint8_t* table;

  HWY_INLINE Vec<uint8_t> operator()(const uint8_t* in) const {
    auto index = load(in);
    auto result = splat<uint8_t>(0);
#if HWY_TARGET != HWY_EMU128
#pragma GCC unroll 16
#endif
    for (int64_t part = 0; part < 16; ++part, index -= splat<uint8_t>(16)) {
      const auto marked = hn::SaturatedAdd(index, splat<uint8_t>(0x70));
      result |= pick(hn::LoadDup128(kU8, table + 16 * part), marked);
    }
    return result;
  }

  static FEEDLINE_VECTOR_INLINE Vec<uint8_t> pick(Vec<uint8_t> entries, Vec<uint8_t> marked) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE4 || HWY_TARGET == HWY_SSSE3
    return hn::TableLookupBytes(entries, marked);
#else
    const auto found = hn::TableLookupBytes(entries, marked & splat<uint8_t>(15));
    return hn::IfThenZeroElse(hn::TestBit(marked, splat<uint8_t>(0x80)), found);
#endif
  }
};

void look_up(Strip in, Strip out, int channels, int width, const uint8_t* table) {
  alignas(16) ByteTable aligned;
  std::copy_n(table, aligned.size(), aligned.begin());
  for_each_vector(in, out, channels, width, LookUp{aligned.data()});
}

FEEDLINE_VECTOR_INLINE Vec<int16_t> blend_words(Vec<int16_t> value, Vec<int16_t> base,
                                                Vec<int16_t> whole, Vec<int16_t> rest) {
  const auto difference = value - base;
  return base + difference * whole + hn::MulHigh(difference, rest);
}

void blend(Strip in, Strip base, Strip out, int channels, int width, int32_t factor) {
  // The factor is split into an integer and a remainder from -1/2 to 1/2, so that both fit 16 bits.
  const auto whole = splat(static_cast<int16_t>((factor + 0x8000) >> Blend::kBits));
  const auto rest = splat(static_cast<int16_t>(factor));
  for (int c = 0; c < channels; ++c) {
    for (int y = 0; y < in.rows; ++y) {
      for (int64_t x = 0; x < width; x += kBytes) {
        const auto value = load(in.row(c, y) + x);
        const auto from = load(base.row(c, y) + x);
        store(pack_bytes(blend_words(widen_low(value), widen_low(from), whole, rest),
                         blend_words(widen_high(value), widen_high(from), whole, rest)),
              out.row(c, y) + x);
      }
    }
  }
}

// Green's weight does not fit a signed 16-bit lane, so half of it is paired with red and half with
// blue.
FEEDLINE_VECTOR_INLINE Vec<int32_t> weigh(Vec<int16_t> red_green, Vec<int16_t> blue_green) {
  constexpr int32_t kHalfGreen = kLumaWeights[1] / 2 << 16;
  const auto sum = multiply_pairs(red_green, as<int16_t>(splat(kLumaWeights[0] + kHalfGreen))) +
                   multiply_pairs(blue_green, as<int16_t>(splat(kLumaWeights[2] + kHalfGreen)));
  return hn::ShiftRight<16>(sum + splat<int32_t>(0x8000));
}

FEEDLINE_VECTOR_INLINE Vec<int16_t> luma_words(Vec<uint8_t> red_green, Vec<uint8_t> blue_green) {
  return pack_words(weigh(widen_low(red_green), widen_low(blue_green)),
                    weigh(widen_high(red_green), widen_high(blue_green)));
}

struct Luma {
  int64_t plane_stride;

  HWY_INLINE Vec<uint8_t> operator()(const uint8_t* in) const {
    const auto red = load(in);
    const auto green = load(in + plane_stride);
    const auto blue = load(in + 2 * plane_stride);
    return pack_bytes(luma_words(zip_low(red, green), zip_low(blue, green)),
                      luma_words(zip_high(red, green), zip_high(blue, green)));
  }
};

void luma(Strip in, Strip out, int width) {
  for_each_vector(in, out, 1, width, Luma{in.plane_stride});
}

/// Rotates the hue of a vector of pixels. Angles are multiplied by the chroma, so that a full turn
/// is six chromas and nothing is divided.
struct TurnedHue {
  Vec<int16_t> top;
  Vec<int16_t> chroma;
  Vec<int16_t> circle;
  Vec<int16_t> angle;

  FEEDLINE_VECTOR_INLINE TurnedHue(Vec<int16_t> red, Vec<int16_t> green, Vec<int16_t> blue,
                                   int16_t turn)
      : top(hn::Max(red, hn::Max(green, blue))),
        chroma(top - hn::Min(red, hn::Min(green, blue))),
        circle(chroma * splat<int16_t>(6)) {
    const auto third = chroma + chroma;
    angle = hn::IfThenElse(top == green, third + blue - red, third + third + red - green);
    angle = hn::IfThenElse(top == red, green - blue, angle) + times_fraction(circle, splat(turn));
  }

  /// Returns red on the first call, then green, then blue.
  FEEDLINE_VECTOR_INLINE Vec<int16_t> next_channel() {
    const auto away = hn::Abs(angle);  // At most a turn and a third.
    const auto distance = hn::Min(away, hn::Abs(circle - away));
    angle -= chroma + chroma;
    return top - hn::Clamp(distance - chroma, splat<int16_t>(0), chroma);
  }
};

void turn_hue(Strip in, Strip out, int width, int16_t turn) {
  for (int y = 0; y < in.rows; ++y) {
    for (int64_t x = 0; x < width; x += kBytes) {
      const auto red = load(in.row(0, y) + x);
      const auto green = load(in.row(1, y) + x);
      const auto blue = load(in.row(2, y) + x);
      TurnedHue low(widen_low(red), widen_low(green), widen_low(blue), turn);
      TurnedHue high(widen_high(red), widen_high(green), widen_high(blue), turn);
      for (int c = 0; c < 3; ++c) {
        store(pack_bytes(low.next_channel(), high.next_channel()), out.row(c, y) + x);
      }
    }
  }
}

PlaneSummary summarize(Strip in, int channel, int width) {
  auto sum = splat<uint64_t>(0);
  auto low = splat<uint8_t>(255);
  auto high = splat<uint8_t>(0);
  for (int y = 0; y < in.rows; ++y) {
    for (int64_t x = 0; x < width; x += kBytes) {
      const auto inside = hn::VecFromMask(kU8, hn::FirstN(kU8, std::min(width - x, kBytes)));
      const auto values = load(in.row(channel, y) + x) & inside;
      sum += hn::SumsOf8(values);
      low = hn::Min(low, values | hn::Not(inside));
      high = hn::Max(high, values);
    }
  }
  std::array<uint64_t, kBytes / 8> sums{};
  std::array<uint8_t, kBytes> lows{};
  std::array<uint8_t, kBytes> highs{};
  store(sum, sums.data());
  store(low, lows.data());
  store(high, highs.data());
  return {static_cast<int64_t>(std::reduce(sums.begin(), sums.end())), std::ranges::min(lows),
          std::ranges::max(highs)};
}

ColorKernels colors() { return {look_up, blend, luma, turn_hue, summarize}; }

}  // namespace
}  // namespace feedline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline::cpu {

HWY_EXPORT(colors);
ColorKernels color_kernels() { return HWY_DYNAMIC_DISPATCH(colors)(); }

}  // namespace feedline::cpu
#endif
