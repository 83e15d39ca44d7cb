#include "backends/cpu/image/warp_kernels.h"

#include <array>

#include "plan/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/image/warp_kernels.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace feedline::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kPixels = kBytes / 4;

void interleave(Strip in, int width, Texture texture, int y) {
  // Missing channels repeat the last one, and are never written out.
  const auto plane = [&](int c) { return std::min(c, texture.channels - 1) * in.plane_stride; };
  const std::array offsets{plane(1), plane(2), plane(3)};
  for (int row = 0; row < in.rows; ++row) {
    auto* to = reinterpret_cast<uint8_t*>(texture.row(y + row));
    for (int64_t x = 0; x < width; x += kBytes) {
      const uint8_t* from = in.row(0, row) + x;
      hn::StoreInterleaved4(load(from), load(from + offsets[0]), load(from + offsets[1]),
                            load(from + offsets[2]), Tag<uint8_t>(), to + 4 * x);
    }
  }
}

FEEDLINE_VECTOR_INLINE Vec<float> evaluate(const FloatPlane& plane, int y, Vec<float> xs) {
  return splat(plane.per_column) * xs + splat(plane.row_term(y));
}

void project(const WarpAxis& axis, int y, Span columns, int32_t* out) {
  const auto horizon = splat(WarpAxis::kHorizon);
  const FloatPlane above = axis.numerator();
  const FloatPlane below = axis.denominator();
  auto xs = hn::Iota(Tag<float>(), static_cast<float>(columns.begin));
  for (int64_t x = 0; x < columns.length(); x += kPixels, xs += splat<float>(kPixels)) {
    const auto exact = evaluate(above, y, xs) / evaluate(below, y, xs);
    const auto near = hn::IfThenElse(hn::Abs(exact) < horizon, exact, hn::Neg(horizon));
    store(hn::ConvertTo(Tag<int32_t>(), near * splat<float>(WarpAxis::kOne)), out + x);
  }
}

// The vector form of `WarpAxis::bound`. It always ends with a clamp, so that no point leaves the
// texture, even in a row's padding.
FEEDLINE_VECTOR_INLINE Vec<int32_t> bounded(Vec<int32_t> coordinate, Vec<int32_t> lowest,
                                            Vec<int32_t> highest, bool mirrors) {
  if (mirrors) coordinate = highest - hn::Abs(highest - lowest - hn::Abs(coordinate - lowest));
  return hn::Clamp(coordinate, lowest, highest);
}

FEEDLINE_VECTOR_INLINE Vec<int32_t> fraction_twice(Vec<int32_t> coordinate) {
  const auto fraction = coordinate & splat<int32_t>(WarpAxis::kOne - 1);
  return fraction | hn::ShiftLeft<16>(fraction);
}

void locate(const Coordinates& xs, const Coordinates& ys, bool mirrors, int32_t rounding, Size size,
            int32_t texture_stride, const Taps& taps) {
  const auto left = splat(xs.lowest);
  const auto right = splat(xs.highest);
  const auto top = splat(ys.lowest);
  const auto bottom = splat(ys.highest);
  const auto [offsets, across, down] = taps;
  for (int64_t row = 0, at = 0; row < size.height; ++row) {
    const int32_t* x_terms = xs.column_terms + row * xs.stride;
    const int32_t* y_terms = ys.column_terms + row * ys.stride;
    const auto x_term = splat(xs.row_terms[row]);
    const auto y_term = splat(ys.row_terms[row]);
    for (int64_t column = 0; column < size.width; column += kPixels, at += kPixels) {
      const auto x =
          bounded(load(x_terms + column) + x_term, left, right, mirrors) + splat(rounding);
      const auto y =
          bounded(load(y_terms + column) + y_term, top, bottom, mirrors) + splat(rounding);
      store(hn::ShiftRight<WarpAxis::kBits>(y) * splat(texture_stride) +
                hn::ShiftRight<WarpAxis::kBits>(x),
            offsets + at);
      store(fraction_twice(x), across + at);
      store(fraction_twice(y), down + at);
    }
  }
}

/// A pixel in each 32-bit lane, with channels 0 and 2 as the words of one vector, and 1 and 3 of
/// the other. A pixel's weight then serves all of its words without a shuffle.
struct Pixels {
  Vec<int16_t> even;
  Vec<int16_t> odd;
};

FEEDLINE_VECTOR_INLINE Pixels spread(Vec<uint32_t> pixels) {
  const auto words = as<uint16_t>(pixels);
  const auto value_bits = splat<uint16_t>(0xFF << kWarpValueBits);
  return {as<int16_t>(hn::ShiftLeft<kWarpValueBits>(words) & value_bits),
          as<int16_t>(hn::ShiftRight<8 - kWarpValueBits>(words) & value_bits)};
}

/// `from + (a - b) * fraction`
FEEDLINE_VECTOR_INLINE Pixels add_scaled(const Pixels& from, const Pixels& a, const Pixels& b,
                                         Vec<int16_t> fraction) {
  return {from.even + times_fraction(a.even - b.even, fraction),
          from.odd + times_fraction(a.odd - b.odd, fraction)};
}

// Loads the pixels at two offsets into each block, each with its right neighbour. Plain loads are
// at least as fast as a gather instruction, and on many processors several times faster.
FEEDLINE_VECTOR_INLINE Vec<uint32_t> load_pairs(const uint32_t* row, const int32_t* offsets) {
#if HWY_TARGET == HWY_AVX2
  const auto pair = [&](int i) HWY_ATTR {
    return _mm256_broadcastq_epi64(_mm_loadu_si64(row + offsets[i]));
  };
  return {_mm256_blend_epi32(_mm256_blend_epi32(pair(0), pair(1), 0x0C),
                             _mm256_blend_epi32(pair(4), pair(5), 0xC0), 0xF0)};
#else
  const hn::Half<Tag<uint32_t> > half;
  return hn::Combine(Tag<uint32_t>(), hn::LoadU(half, row + offsets[1]),
                     hn::LoadU(half, row + offsets[0]));
#endif
}

struct Neighbours {
  Vec<uint32_t> left;
  Vec<uint32_t> right;
};

FEEDLINE_VECTOR_INLINE Neighbours fetch(const uint32_t* row, const int32_t* offsets) {
  const auto a = load_pairs(row, offsets);
  const auto b = load_pairs(row, offsets + 2);
#if HWY_TARGET == HWY_AVX2
  const auto first = as<float>(a).raw;
  const auto second = as<float>(b).raw;
  return {as<uint32_t>(Vec<float>{_mm256_shuffle_ps(first, second, 0x88)}),
          as<uint32_t>(Vec<float>{_mm256_shuffle_ps(first, second, 0xDD)})};
#else
  return {hn::ConcatEven(Tag<uint32_t>(), b, a), hn::ConcatOdd(Tag<uint32_t>(), b, a)};
#endif
}

/// The weights along one axis, in both words of each lane.
struct Weights {
  Vec<int16_t> fraction;
  Vec<int16_t> cubic_before;
  Vec<int16_t> cubic_after;

  explicit FEEDLINE_VECTOR_INLINE Weights(const int32_t* fractions)
      : fraction(as<int16_t>(load(fractions))) {
    const auto left = splat<int16_t>(WarpAxis::kOne - 1) - fraction;
    const auto bow = times_fraction(fraction, left);
    cubic_before = times_fraction(bow, left);
    cubic_after = times_fraction(bow, fraction);
  }

  FEEDLINE_VECTOR_INLINE Pixels line(const Pixels& before, const Pixels& after) const {
    return add_scaled(before, after, before, fraction);
  }
  FEEDLINE_VECTOR_INLINE Pixels cubic(const Pixels& a, const Pixels& b, const Pixels& c,
                                      const Pixels& d) const {
    return add_scaled(add_scaled(line(b, c), b, a, cubic_before), c, d, cubic_after);
  }
};

template <Filter kFilter>
FEEDLINE_VECTOR_INLINE Pixels along_row(const uint32_t* row, const int32_t* offsets,
                                        const Weights& weights) {
  if constexpr (kFilter == Filter::kBilinear) {
    const auto [left, right] = fetch(row, offsets);
    return weights.line(spread(left), spread(right));
  } else {
    const auto [a, b] = fetch(row - 1, offsets);
    const auto [c, d] = fetch(row + 1, offsets);
    return weights.cubic(spread(a), spread(b), spread(c), spread(d));
  }
}

// These shuffles sort a block's 16 bytes by channel, with four values for each.
alignas(16) constexpr std::array<uint8_t, 16> kFromPixels{0, 4, 8,  12, 1, 5, 9,  13,
                                                          2, 6, 10, 14, 3, 7, 11, 15};
alignas(16) constexpr std::array<uint8_t, 16> kFromEvenOdd{0, 2, 4, 6, 8, 10, 12, 14,
                                                           1, 3, 5, 7, 9, 11, 13, 15};

// Samples one vector of points. Each block of the result holds four values of each channel.
template <Filter kFilter>
FEEDLINE_VECTOR_INLINE Vec<uint8_t> interpolate(const Texture& texture, const Taps& taps,
                                                int64_t at) {
  const Tag<uint8_t> bytes;
  const int32_t* offsets = taps.offsets + at;
  if constexpr (kFilter == Filter::kNearest) {
    const auto pixels = as<uint8_t>(fetch(texture.origin, offsets).left);
    return hn::TableLookupBytes(pixels, hn::LoadDup128(bytes, kFromPixels.data()));
  } else {
    const Weights across(taps.across + at);
    const Weights down(taps.down + at);
    const Pixels above = along_row<kFilter>(texture.row(0), offsets, across);
    const Pixels below = along_row<kFilter>(texture.row(1), offsets, across);
    const Pixels fine =
        kFilter == Filter::kBilinear
            ? down.line(above, below)
            : down.cubic(along_row<kFilter>(texture.row(-1), offsets, across), above, below,
                         along_row<kFilter>(texture.row(2), offsets, across));
    const auto packed =
        pack_bytes(round_off<kWarpValueBits>(fine.even), round_off<kWarpValueBits>(fine.odd));
    return hn::TableLookupBytes(packed, hn::LoadDup128(bytes, kFromEvenOdd.data()));
  }
}

// Regroups four results of `interpolate` into one vector for each channel, and stores those.
FEEDLINE_VECTOR_INLINE void write_planes(const int32_t* mixed, int channels, uint8_t* out,
                                         int64_t plane_stride) {
  const auto a = load(mixed);
  const auto b = load(mixed + kPixels);
  const auto c = load(mixed + 2 * kPixels);
  const auto d = load(mixed + 3 * kPixels);
  for (int pair = 0; pair < channels; pair += 2, out += 2 * plane_stride) {
    const auto first = as<uint64_t>(pair == 0 ? zip_low(a, b) : zip_high(a, b));
    const auto second = as<uint64_t>(pair == 0 ? zip_low(c, d) : zip_high(c, d));
    store(order_packed(as<uint8_t>(zip_low(first, second))), out);
    if (pair + 1 < channels)
      store(order_packed(as<uint8_t>(zip_high(first, second))), out + plane_stride);
  }
}

template <Filter kFilter>
void sample(const Texture& source, const Taps& located, int width, const Strip& out) {
  // Local copies tell the compiler that the stores below do not change these.
  const Texture texture = source;
  const Taps taps = located;
  const Strip planes = out;
  // Each result overwrites the offsets that it was sampled from.
  for (int64_t at = 0; at < int64_t{width} * planes.rows; at += kPixels) {
    store(as<int32_t>(interpolate<kFilter>(texture, taps, at)), taps.offsets + at);
  }
  const int32_t* mixed = taps.offsets;
  for (int y = 0; y < planes.rows; ++y) {
    for (int64_t x = 0; x < width; x += kBytes, mixed += kBytes) {
      write_planes(mixed, texture.channels, planes.row(0, y) + x, planes.plane_stride);
    }
  }
}

/// Takes one of a zoom's two taps for a vector of outputs.
struct ZoomTap {
  Vec<uint8_t> shuffle;
  Vec<int16_t> inside;
  Vec<int16_t> fill;

  FEEDLINE_VECTOR_INLINE ZoomTap(const int16_t* sources, uint8_t fill_byte) {
    const auto outside = hn::ShiftRight<15>(load(sources));
    shuffle = as<uint8_t>(hn::AndNot(outside, load(sources)));
    inside = hn::AndNot(outside, splat<int16_t>(0xFF << kWarpValueBits));
    fill = outside & splat(static_cast<int16_t>(fill_byte << kWarpValueBits));
  }

  FEEDLINE_VECTOR_INLINE Vec<int16_t> from(Vec<uint8_t> bytes) const {
    const auto words = as<uint16_t>(hn::TableLookupBytes(bytes, shuffle));
    return (as<int16_t>(hn::ShiftLeft<kWarpValueBits>(words)) & inside) | fill;
  }
};

void zoom_across(Strip in, Strip words, int channels, const RowZoom& zoom, Pixel fill) {
  for (int c = 0; c < channels; ++c) {
    for (int64_t x = 0; x < zoom.width; x += kBytes / 2) {
      const ZoomTap before(zoom.before + x, fill[c]);
      const ZoomTap after(zoom.after + x, fill[c]);
      const auto fraction = load(zoom.fraction + x);
      const int32_t low = zoom.starts[x / RowZoom::kGroup];
      const int32_t high = zoom.starts[(x + kBytes / 2 - 1) / RowZoom::kGroup];
      for (int y = 0; y < in.rows; ++y) {
        const auto bytes = load_blocks(in.row(c, y) + low, in.row(c, y) + high);
        const auto left = before.from(bytes);
        store(left + times_fraction(after.from(bytes) - left, fraction),
              reinterpret_cast<int16_t*>(words.row(c, y)) + x);
      }
    }
  }
}

FEEDLINE_VECTOR_INLINE Vec<int16_t> between_rows(const uint8_t* above, const uint8_t* below,
                                                 Vec<int16_t> fraction) {
  const auto first = load(reinterpret_cast<const int16_t*>(above));
  const auto second = load(reinterpret_cast<const int16_t*>(below));
  return round_off<kWarpValueBits>(first + times_fraction(second - first, fraction));
}

void zoom_down(Strip words, Strip out, int channels, int width, const TapPair* pairs) {
  for (int y = 0; y < out.rows; ++y) {
    const TapPair pair = pairs[y];
    const auto fraction = splat(pair.fraction);
    for (int c = 0; c < channels; ++c) {
      for (int64_t x = 0; x < width; x += kBytes) {
        const uint8_t* above = words.row(c, pair.before) + 2 * x;
        const uint8_t* below = words.row(c, pair.after) + 2 * x;
        store(narrow(between_rows(above, below, fraction),
                     between_rows(above + kBytes, below + kBytes, fraction)),
              out.row(c, y) + x);
      }
    }
  }
}

WarpKernels warps() {
  return {interleave,
          project,
          locate,
          sample<Filter::kNearest>,
          sample<Filter::kBilinear>,
          sample<Filter::kBicubic>,
          zoom_across,
          zoom_down};
}

}  // namespace
}  // namespace feedline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline::cpu {

HWY_EXPORT(warps);
WarpKernels warp_kernels() { return HWY_DYNAMIC_DISPATCH(warps)(); }

}  // namespace feedline::cpu
#endif
