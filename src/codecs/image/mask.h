#pragma once

#include <optional>

#include "codecs/image/image.h"

namespace feedline {

/// An image's labels as (H, W), of the header's dtype: a palette's indices, or else gray levels.
/// Of a transparent image in one colour they are its alpha. Throws DataError for any other in
/// colour.
Array decode_mask(Bytes bytes, const ImageHeader& header);

// Each gives the labels where decoding would change them: with a palette, or one bit a pixel.
std::optional<Array> bmp_labels(Bytes bytes, const ImageHeader& header);
std::optional<Array> gif_labels(Bytes bytes, const ImageHeader& header);
std::optional<Array> png_labels(Bytes bytes, const ImageHeader& header);
std::optional<Array> tiff_labels(Bytes bytes, const ImageHeader& header);

/// A copy of `labels`, a byte for each pixel, as (H, W).
Array make_mask(Size size, Bytes labels);
/// The `x`th group of `bits` bits, counted from the high end of each byte.
inline uint8_t unpack_bits(Bytes packed, size_t bits, size_t x) {
  return packed[x * bits / 8] >> (8 - bits - x * bits % 8) & ((1 << bits) - 1);
}

}  // namespace feedline
