#pragma once

#include "codecs/image/image.h"

namespace feedline {

/// Decodes an image's labels as (H, W), with the header's dtype. They are the palette indices, or
/// else the gray levels. For a transparent image in one colour, they are its alpha. Throws
/// DataError for any other colour image.
Array decode_mask(Bytes bytes, const ImageHeader& header);

/// Copies `labels`, which has a byte for each pixel, into an (H, W) array.
Array make_mask(Size size, Bytes labels);
/// Returns the `x`th group of `bits` bits, counted from the high end of each byte.
inline uint8_t unpack_bits(Bytes packed, size_t bits, size_t x) {
  return packed[x * bits / 8] >> (8 - bits - x * bits % 8) & ((1 << bits) - 1);
}

}  // namespace feedline
