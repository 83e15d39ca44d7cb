// PNG through libspng, which reads every kind of file and decides which ones are damaged. All these
// functions throw DataError with the cause.

#pragma once

#include <array>

#include "codecs/image/image.h"

namespace feedline::png {

/// How a file stores its pixels.
struct Format {
  Size size;
  int depth = 8;     ///< The bits in a sample.
  int channels = 1;  ///< The samples in a pixel.
  bool indexed = false;
  bool interlaced = false;

  int64_t row_bytes(int pixels) const {
    return divide_up<int64_t>(int64_t{pixels} * channels * depth, 8);
  }
};

/// RGBA for each index. An index that the file does not define is opaque black.
using Palette = std::array<std::array<uint8_t, 4>, 256>;

/// Reads only the IHDR chunk.
Format read_format(Bytes file);
/// These two read and check all chunks before the pixels.
bool has_transparency_chunk(Bytes file);
Palette read_palette(Bytes file);

/// Decodes the whole image as HWC.
Array decode_with_library(Bytes file, const ImageHeader& header);
/// Returns all unfiltered rows as (H, row bytes). `format.depth` must be at most 8.
Array read_rows_with_library(Bytes file, const Format& format);

}  // namespace feedline::png
