// A byte depends on its neighbours to the left, above and above left, so a row is serial. Each lane
// therefore takes a row of its own, and runs one pixel behind the lane above it: a wavefront.

#include "codecs/image/png/unfilter_kernels.h"

#include <algorithm>
#include <array>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/image/png/unfilter_kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace feedline::png::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kLanes = HWY_TARGET == HWY_AVX2 ? 32 : 16;
constexpr hn::FixedTag<uint8_t, kLanes> kU8;
constexpr hn::FixedTag<uint8_t, 16> kBlock;
using Vector = hn::Vec<decltype(kU8)>;

/// The side of the squares of bytes that are transposed.
constexpr int64_t kTile = 16;
/// The steps between transpositions: few enough to stay in the first-level cache.
constexpr int64_t kSteps = 128;
constexpr int64_t kMaxPixelBytes = 8;

// With 32 lanes, a vector's second block holds the row that is kTile further down.

HWY_INLINE Vector load_rows(const uint8_t* row, [[maybe_unused]] int64_t stride) {
#if HWY_TARGET == HWY_AVX2
  return hn::Combine(kU8, hn::LoadU(kBlock, row + kTile * stride), hn::LoadU(kBlock, row));
#else
  return hn::LoadU(kBlock, row);
#endif
}

HWY_INLINE void store_rows(Vector bytes, uint8_t* row, [[maybe_unused]] int64_t stride) {
#if HWY_TARGET == HWY_AVX2
  hn::StoreU(hn::LowerHalf(kBlock, bytes), kBlock, row);
  hn::StoreU(hn::UpperHalf(kBlock, bytes), kBlock, row + kTile * stride);
#else
  hn::StoreU(bytes, kBlock, row);
#endif
}

/// Moves each lane to the next one, and puts `*first` into lane 0.
HWY_INLINE Vector shift_in(Vector lanes, const uint8_t* first) {
  const auto before = hn::LoadU(kBlock, first - 15);
#if HWY_TARGET == HWY_AVX2
  return hn::CombineShiftRightBytes<15>(kU8, lanes,
                                        hn::Combine(kU8, hn::LowerHalf(kBlock, lanes), before));
#else
  return hn::CombineShiftRightBytes<15>(kU8, lanes, before);
#endif
}

/// Two rounds of the perfect shuffle. Four such rounds transpose a tile.
HWY_INLINE void interleave(Vector a, Vector b, Vector c, Vector d, Vector* out) {
  const Vector low_ac = hn::InterleaveLower(kU8, a, c);
  const Vector low_bd = hn::InterleaveLower(kU8, b, d);
  const Vector high_ac = hn::InterleaveUpper(kU8, a, c);
  const Vector high_bd = hn::InterleaveUpper(kU8, b, d);
  out[0] = hn::InterleaveLower(kU8, low_ac, low_bd);
  out[1] = hn::InterleaveUpper(kU8, low_ac, low_bd);
  out[2] = hn::InterleaveLower(kU8, high_ac, high_bd);
  out[3] = hn::InterleaveUpper(kU8, high_ac, high_bd);
}

HWY_INLINE void load_columns(const uint8_t* rows, int64_t stride, Vector* columns) {
  std::array<Vector, kTile> half;
  for (int64_t i = 0; i < 4; ++i, rows += stride) {
    interleave(load_rows(rows, stride), load_rows(rows + 4 * stride, stride),
               load_rows(rows + 8 * stride, stride), load_rows(rows + 12 * stride, stride),
               &half[4 * i]);
  }
  for (int64_t i = 0; i < 4; ++i) {
    interleave(half[i], half[i + 4], half[i + 8], half[i + 12], columns + 4 * i);
  }
}

HWY_INLINE void store_columns(const Vector* columns, uint8_t* rows, int64_t stride) {
  std::array<Vector, kTile> half;
  for (int64_t i = 0; i < 4; ++i) {
    interleave(columns[i], columns[i + 4], columns[i + 8], columns[i + 12], &half[4 * i]);
  }
  for (int64_t i = 0; i < 4; ++i) {
    std::array<Vector, 4> four;
    interleave(half[i], half[i + 4], half[i + 8], half[i + 12], four.data());
    for (const Vector& bytes : four) {
      store_rows(bytes, rows, stride);
      rows += stride;
    }
  }
}

/// Paeth's predictor in 8 bits. It picks `corner` only if that lies in the middle third between the
/// other two, and otherwise the one that is further from it.
HWY_INLINE Vector paeth(Vector left, Vector above, Vector corner) {
  const Vector low = hn::Min(left, above);
  const Vector high = hn::Max(left, above);
  const Vector to_low = hn::SaturatedSub(corner, low);
  const Vector to_high = hn::SaturatedSub(high, corner);
  const auto near_low = hn::Min(hn::SaturatedSub(to_high, to_low), to_low) == to_low;
  const auto near_high = hn::Min(hn::SaturatedSub(to_low, to_high), to_high) == to_high;
  return hn::IfThenElse(near_low, high, hn::IfThenElse(near_high, low, corner));
}

/// Unfilters up to kLanes rows, with any mix of filters.
template <bool kHasAverage>
void unfilter_wavefront(const Band& band) {
  const int64_t back = band.pixel_bytes;
  std::array<uint8_t, kLanes> filter_bytes{};
  std::array<uint8_t, kLanes> first_steps{};
  for (int y = 0; y < kLanes; ++y) {
    if (y < band.rows) filter_bytes[y] = band.in[y * band.in_stride];
    first_steps[y] = y * back;
  }
  // Paeth gives None, Sub and Up too, if the neighbours that those ignore are 0.
  const Vector filters = hn::LoadU(kU8, filter_bytes.data());
  const Vector is_paeth = hn::VecFromMask(kU8, filters == hn::Set(kU8, kPaeth));
  const Vector is_average = hn::VecFromMask(kU8, filters == hn::Set(kU8, kAverage));
  const Vector uses_left = is_paeth | hn::VecFromMask(kU8, filters == hn::Set(kU8, kSub));
  const Vector uses_above = is_paeth | hn::VecFromMask(kU8, filters == hn::Set(kU8, kUp));

  // Each starts with the last steps of the round before.
  std::array<Vector, kMaxPixelBytes + kSteps> all_columns;
  std::array<Vector, kMaxPixelBytes + kSteps> all_corners;
  Vector* const columns = &all_columns[kMaxPixelBytes];
  Vector* const corners = &all_corners[kMaxPixelBytes];
  for (int64_t i = -back; i < 0; ++i) columns[i] = corners[i] = hn::Zero(kU8);

  const uint8_t* const in = band.in + 1;
  uint8_t* const out = band.out;
  const uint8_t* const row_above = out - band.out_stride;
  const int64_t in_stride = band.in_stride - back;
  const int64_t out_stride = band.out_stride - back;
  const int64_t lag = (band.rows - 1) * back;
  const int64_t total = (band.length + lag + kTile - 1) / kTile * kTile;
  for (int64_t x = 0; x < total; x += kSteps) {
    const int64_t steps = std::min(kSteps, total - x);
    for (int64_t i = 0; i < steps; i += kTile) load_columns(in + x + i, in_stride, columns + i);
    // A lane that has not reached its row yet must give the zeros that lie left of an image.
    for (int64_t i = 0; i < std::min(steps, lag - x); ++i) {
      const Vector wait = hn::SaturatedSub(hn::LoadU(kU8, first_steps.data()),
                                           hn::Set(kU8, static_cast<uint8_t>(x + i)));
      columns[i] = hn::IfThenElseZero(wait == hn::Zero(kU8), columns[i]);
    }
    for (int64_t i = 0; i < steps; ++i) {
      const Vector left = columns[i - back];
      const Vector above = shift_in(left, row_above + x + i);
      if constexpr (kHasAverage) {
        const Vector mean = hn::AverageRound(left, above) - ((left ^ above) & hn::Set(kU8, 1));
        columns[i] = columns[i] + (mean & is_average);
      }
      columns[i] = columns[i] + paeth(left & uses_left, above & uses_above, corners[i - back]);
      corners[i] = above & is_paeth;
    }
    for (int64_t i = 0; i < steps; i += kTile) store_columns(columns + i, out + x + i, out_stride);
    for (int64_t i = -back; i < 0; ++i) {
      columns[i] = columns[steps + i];
      corners[i] = corners[steps + i];
    }
  }
}

/// Unfilters rows that have None or Up, as most rows of masks and palette images do.
void unfilter_vertical(const Band& band) {
  const int64_t length = band.length;
  for (int y = 0; y < band.rows; ++y) {
    const uint8_t* in = band.in + y * band.in_stride;
    uint8_t* out = band.out + y * band.out_stride;
    if (*in++ == kNone) {
      std::memcpy(out, in, length);
      continue;
    }
    const uint8_t* above = out - band.out_stride;
    for (int64_t x = 0; x < length; x += kLanes) {
      hn::StoreU(hn::LoadU(kU8, in + x) + hn::LoadU(kU8, above + x), kU8, out + x);
    }
  }
}

void unfilter_band(const Band& band) {
  for (int first = 0; first < band.rows; first += kLanes) {
    Band part = band;
    part.in += first * band.in_stride;
    part.out += first * band.out_stride;
    part.rows = std::min<int>(kLanes, band.rows - first);
    unsigned used = 0;
    for (int y = 0; y < part.rows; ++y) used |= 1U << part.in[y * part.in_stride];
    if ((used & 1U << kAverage) != 0) {
      unfilter_wavefront<true>(part);
    } else if ((used & (1U << kSub | 1U << kPaeth)) != 0) {
      unfilter_wavefront<false>(part);
    } else {
      unfilter_vertical(part);
    }
  }
}

}  // namespace
}  // namespace feedline::png::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline::png {

HWY_EXPORT(unfilter_band);
void unfilter(const Band& band) { HWY_DYNAMIC_DISPATCH(unfilter_band)(band); }

}  // namespace feedline::png
#endif
