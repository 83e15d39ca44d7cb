#include "backends/cpu/warp_kernels.h"

#include <array>
#include <cstring>

#include "plan/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/warp_kernels.cc"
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

// It ends with a clamp in any case, so that no point, even in a row's slack, leaves the texture.
FEEDLINE_VECTOR_INLINE Vec<int32_t> settled(const RowOfPoints& row, int64_t x, bool mirrors) {
  auto coordinate = load(row.column_terms + x) + splat(row.row_term);
  const auto lowest = splat(row.lowest);
  const auto highest = splat(row.highest);
  if (mirrors) coordinate = highest - hn::Abs(highest - lowest - hn::Abs(coordinate - lowest));
  return hn::Clamp(coordinate, lowest, highest);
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

using Offsets = std::array<int32_t, kPixels>;

// The pixels at two offsets in each block, each with its right neighbour. Plain loads are as fast
// as a gather instruction at best, and on many processors several times faster.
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

FEEDLINE_VECTOR_INLINE Neighbours fetch(const uint32_t* row, const Offsets& offsets) {
  const auto a = load_pairs(row, offsets.data());
  const auto b = load_pairs(row, offsets.data() + 2);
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
  Vec<int16_t> gone;
  Vec<int16_t> bow_before;
  Vec<int16_t> bow_after;

  explicit FEEDLINE_VECTOR_INLINE Weights(Vec<int32_t> coordinate) {
    const auto fraction = coordinate & splat<int32_t>(WarpAxis::kOne - 1);
    gone = as<int16_t>(fraction | hn::ShiftLeft<16>(fraction));
    const auto left = splat<int16_t>(WarpAxis::kOne - 1) - gone;
    const auto bow = times_fraction(gone, left);
    bow_before = times_fraction(bow, left);
    bow_after = times_fraction(bow, gone);
  }

  FEEDLINE_VECTOR_INLINE Pixels line(const Pixels& before, const Pixels& after) const {
    return add_scaled(before, after, before, gone);
  }
  FEEDLINE_VECTOR_INLINE Pixels cubic(const Pixels& a, const Pixels& b, const Pixels& c,
                                      const Pixels& d) const {
    return add_scaled(add_scaled(line(b, c), b, a, bow_before), c, d, bow_after);
  }
};

template <Filter kFilter>
FEEDLINE_VECTOR_INLINE Pixels along_row(const uint32_t* row, const Offsets& offsets,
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

// These turn a block's 16 bytes into four of each channel.
alignas(16) constexpr std::array<uint8_t, 16> kFromPixels{0, 4, 8,  12, 1, 5, 9,  13,
                                                          2, 6, 10, 14, 3, 7, 11, 15};
alignas(16) constexpr std::array<uint8_t, 16> kFromEvenOdd{0, 2, 4, 6, 8, 10, 12, 14,
                                                           1, 3, 5, 7, 9, 11, 13, 15};

// The values of each channel in turn.
template <Filter kFilter>
FEEDLINE_VECTOR_INLINE Vec<uint8_t> interpolate(const Texture& texture, const Offsets& offsets,
                                                Vec<int32_t> x, Vec<int32_t> y) {
  const Tag<uint8_t> bytes;
  if constexpr (kFilter == Filter::kNearest) {
    const auto pixels = as<uint8_t>(fetch(texture.origin, offsets).left);
    return order_packed(hn::TableLookupBytes(pixels, hn::LoadDup128(bytes, kFromPixels.data())));
  } else {
    const Weights across(x);
    const Weights down(y);
    const Pixels above = along_row<kFilter>(texture.row(0), offsets, across);
    const Pixels below = along_row<kFilter>(texture.row(1), offsets, across);
    const Pixels fine =
        kFilter == Filter::kBilinear
            ? down.line(above, below)
            : down.cubic(along_row<kFilter>(texture.row(-1), offsets, across), above, below,
                         along_row<kFilter>(texture.row(2), offsets, across));
    const auto packed =
        pack_bytes(round_off<kWarpValueBits>(fine.even), round_off<kWarpValueBits>(fine.odd));
    return order_packed(hn::TableLookupBytes(packed, hn::LoadDup128(bytes, kFromEvenOdd.data())));
  }
}

template <Filter kFilter>
void sample(Texture texture, RowOfPoints xs, RowOfPoints ys, bool mirrors, int width, uint8_t* out,
            int64_t plane_stride) {
  const auto rounding = splat<int32_t>(kFilter == Filter::kNearest ? WarpAxis::kOne / 2 : 0);
  for (int64_t at = 0; at < width; at += kPixels) {
    const auto x = settled(xs, at, mirrors) + rounding;
    const auto y = settled(ys, at, mirrors) + rounding;
    Offsets offsets;
    store(hn::ShiftRight<WarpAxis::kBits>(y) * splat(texture.stride) +
              hn::ShiftRight<WarpAxis::kBits>(x),
          offsets.data());
    std::array<uint8_t, kBytes> planes;
    store(interpolate<kFilter>(texture, offsets, x, y), planes.data());
    for (int c = 0; c < texture.channels; ++c) {
      std::memcpy(out + c * plane_stride + at, &planes[c * kPixels], kPixels);
    }
  }
}

WarpKernels warps() {
  return {interleave, project, sample<Filter::kNearest>, sample<Filter::kBilinear>,
          sample<Filter::kBicubic>};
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
