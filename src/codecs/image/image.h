#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "core/geometry.h"
#include "feedline/array.h"

namespace feedline {

using Bytes = std::span<const uint8_t>;

struct ImageCodec;

/// What a file's header says.
struct ImageHeader {
  const ImageCodec* codec = nullptr;
  Size size;
  int channels = 3;  ///< Gray, gray with alpha, RGB or RGBA. A palette or CMYK counts as RGB.
  DType dtype = DType::kUint8;
  /// Whether the codec gives colours multiplied by alpha. `decode_image` undoes that.
  bool premultiplied = false;
  /// The turn, as EXIF numbers it from 1 to 8, that makes the decoded pixels upright. A TIFF is
  /// decoded upright, as in Pillow, so it has 1 here and the turned size.
  int orientation = 1;
  /// The turn that decoding has made already.
  int applied_orientation = 1;
  /// A JPEG can be decoded 2, 4 or 8 times smaller. `size` is then the smaller one.
  int reduction = 1;
};

/// One file format. Its functions throw DataError with the cause.
struct ImageCodec {
  std::string_view name;
  bool (*recognizes)(Bytes bytes);
  ImageHeader (*read_header)(Bytes bytes);
  /// The whole first frame as HWC, with whatever 1 to 4 channels suit the decoder.
  Array (*decode)(Bytes bytes, const ImageHeader& header);
};

/// The header with the size and the orientation that the file states.
inline ImageHeader as_in_file(ImageHeader header) {
  if (header.applied_orientation == 1) return header;
  if (header.applied_orientation >= 5) std::swap(header.size.height, header.size.width);
  header.orientation = std::exchange(header.applied_orientation, 1);
  return header;
}

extern const ImageCodec kAvifCodec;
extern const ImageCodec kBmpCodec;
extern const ImageCodec kGifCodec;
extern const ImageCodec kJpegCodec;
extern const ImageCodec kPngCodec;
extern const ImageCodec kPnmCodec;
extern const ImageCodec kTiffCodec;
extern const ImageCodec kWebpCodec;

/// Picks the codec from the bytes.
ImageHeader read_image_header(Bytes bytes);

/// The whole image as HWC, with `channels` and `dtype` (uint8 or uint16).
Array decode_image(Bytes bytes, const ImageHeader& header, int channels, DType dtype);

/// Converts `count` pixels between gray, gray with alpha, RGB and RGBA, as Pillow does.
void convert_channels(const uint8_t* in, int in_channels, uint8_t* out, int out_channels,
                      int64_t count);

// For the codecs.

bool starts_with(Bytes bytes, std::string_view prefix, size_t offset = 0);
/// Refuses an empty or absurd size.
Size checked_size(int64_t height, int64_t width);
Array make_image(Size size, int channels, DType dtype = DType::kUint8);

/// One channel of RGB from an ink and black, both stored inverted.
inline uint8_t cmyk_to_rgb(int ink, int black) { return (ink * black + 127) / 255; }

}  // namespace feedline
