#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "codecs/registry.h"
#include "core/geometry.h"
#include "feedline/array.h"

namespace feedline {

using Bytes = std::span<const uint8_t>;

class Arena;
struct ImageCodec;

/// What a file's header says.
struct ImageHeader {
  const ImageCodec* codec = nullptr;
  Size size;
  int channels = 3;  ///< Gray, gray with alpha, RGB or RGBA. A palette or CMYK counts as RGB.
  DType dtype = DType::kUint8;
  /// Whether the codec gives colours multiplied by alpha. `decode_image` undoes that.
  bool premultiplied = false;
  /// The EXIF orientation, from 1 to 8, that makes the decoded pixels upright. A TIFF is decoded
  /// upright, as in Pillow, so it has 1 here and its upright size.
  int orientation = 1;
  /// The orientation that the codec itself applies while decoding.
  int applied_orientation = 1;
  /// A JPEG can be decoded 2, 4 or 8 times smaller. `size` is then the smaller one.
  int reduction = 1;
  /// Whether the codec's `decode_window` takes this file.
  bool has_windows = false;
};

/// Receives interleaved rows, from top to bottom.
class RowSink {
 public:
  virtual ~RowSink() = default;
  /// Takes `count` rows that start `stride` bytes apart, and that last only for this call.
  virtual void add_rows(const uint8_t* rows, int64_t stride, int count) = 0;
};

/// One image file format. Its functions throw DataError with the cause.
struct ImageCodec {
  /// The format's name in messages.
  std::string_view name;
  /// The file extensions that sources take for images, in lower case and without the dot. They play
  /// no part in choosing the codec.
  std::initializer_list<std::string_view> extensions;
  /// Returns whether `bytes` start with the format's signature. It must not throw.
  bool (*recognizes)(Bytes bytes);
  /// Parses the header. The caller fills in `ImageHeader::codec`.
  ImageHeader (*read_header)(Bytes bytes);
  /// Decodes the whole first frame as HWC, with whichever 1 to 4 channels suit the decoder.
  Array (*decode)(Bytes bytes, const ImageHeader& header);
  /// Optional, for masks. Returns the stored labels as (H, W) if `decode` would change them, as it
  /// does with a palette or one bit a pixel. Otherwise it returns nothing.
  std::optional<Array> (*read_labels)(Bytes bytes, const ImageHeader& header) = nullptr;
  /// For files whose header `has_windows`. Gives `sink` the rows of `window` as uint8, with the
  /// header's channels. It may skip the rest of the file only if that is `known_clean`, which means
  /// that an earlier call returned true. If it returns false, perhaps after some rows, `decode`
  /// must decide whether the file is bad.
  bool (*decode_window)(Bytes bytes, const ImageHeader& header, Rect window, bool known_clean,
                        Arena& arena, RowSink& sink) = nullptr;
};

/// Registers an image codec at start-up. Each codec's file defines one at namespace scope.
struct ImageCodecRegistration {
  explicit ImageCodecRegistration(const ImageCodec& codec);
  explicit ImageCodecRegistration(ImageCodec&& temporary) = delete;
};

const CodecRegistry<ImageCodec>& image_codecs();

/// The back ends have JPEG decoders of their own, and compare a header's codec with this one.
extern const ImageCodec kJpegCodec;

/// Returns the header with the size and the orientation that the file itself states.
inline ImageHeader as_in_file(ImageHeader header) {
  if (header.applied_orientation == 1) return header;
  if (header.applied_orientation >= 5) std::swap(header.size.height, header.size.width);
  header.orientation = std::exchange(header.applied_orientation, 1);
  return header;
}

/// Returns the codec that recognizes `bytes`, or null if none does.
const ImageCodec* find_image_codec(Bytes bytes);

/// Picks the codec from the bytes and parses the header. Throws DataError for an unknown format.
ImageHeader read_image_header(Bytes bytes);

/// Decodes the whole image as HWC, with `channels` and `dtype` (uint8 or uint16).
Array decode_image(Bytes bytes, const ImageHeader& header, int channels, DType dtype);

/// Converts `count` pixels between gray, gray with alpha, RGB and RGBA, as Pillow does.
void convert_channels(const uint8_t* in, int in_channels, uint8_t* out, int out_channels,
                      int64_t count);

// Helpers for the codecs.

bool starts_with(Bytes bytes, std::string_view prefix, size_t offset = 0);
inline uint32_t big_endian32(const uint8_t* bytes) {
  return uint32_t{bytes[0]} << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}
/// Returns the size that a header states. Throws DataError if it is empty or absurdly large.
Size checked_size(int64_t height, int64_t width);
Array make_image(Size size, int channels, DType dtype = DType::kUint8);

/// Computes one channel of RGB from an ink and black, both stored inverted.
inline uint8_t cmyk_to_rgb(int ink, int black) { return (ink * black + 127) / 255; }

}  // namespace feedline
