#pragma once

#include <cstdint>

namespace feedline::png {

/// The byte that starts each scanline.
enum Filter : uint8_t { kNone, kSub, kUp, kAverage, kPaeth };

/// The most rows that one call of `unfilter` takes.
inline constexpr int kBandRows = 32;
/// How far `unfilter` may stray past the end of a row, for pixels of up to 8 bytes.
inline constexpr int kRowMargin = kBandRows * 8 + 64;

/// Consecutive scanlines, and the place for their unfiltered bytes.
struct Band {
  /// The first filter byte; all must be valid. Whatever `rows` is, kBandRows scanlines and
  /// kRowMargin more bytes must be readable.
  const uint8_t* in;
  int64_t in_stride;
  /// Has room for kBandRows rows, each with kRowMargin spare bytes on both sides. The row before it
  /// holds the unfiltered row above the band.
  uint8_t* out;
  int64_t out_stride;
  int rows;
  /// How many bytes of each row are wanted, from the left.
  int length;
  /// The distance to the left neighbour, from 1 to 8.
  int pixel_bytes;
};

void unfilter(const Band& band);

}  // namespace feedline::png
