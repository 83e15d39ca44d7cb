#include <cstring>

#include "codecs/image/exif.h"
#include "codecs/image/png/chunks.h"
#include "codecs/image/png/library_decoder.h"
#include "codecs/image/png/scanlines.h"
#include "codecs/image/png/unpacker.h"

namespace feedline {
namespace {

/// Fills an array from its first row on.
class ArrayFiller final : public RowSink {
 public:
  explicit ArrayFiller(const Array& array)
      : out_(array.data<uint8_t>()), row_bytes_(array.byte_size() / array.shape()[0]) {}

  void add_rows(const uint8_t* rows, int64_t stride, int count) override {
    for (int y = 0; y < count; ++y, out_ += row_bytes_) {
      std::memcpy(out_, rows + y * stride, row_bytes_);
    }
  }

 private:
  uint8_t* out_;
  size_t row_bytes_;
};

// libspng refuses to give EXIF data that it has not validated, so the chunks are walked here.
int orientation(Bytes bytes) {
  const std::optional<png::Chunk> exif = png::find_chunk(bytes, "eXIf");
  return exif ? exif_orientation(exif->data()) : 1;
}

bool recognizes(Bytes bytes) { return starts_with(bytes, "\x89PNG\r\n\x1a\n"); }

ImageHeader read_header(Bytes bytes) {
  const png::Format format = png::read_format(bytes);
  const bool adds_alpha = png::has_transparency_chunk(bytes) && format.channels % 2 == 1;
  const bool has_color_key = adds_alpha && !format.indexed;
  return {.size = format.size,
          .channels = (format.indexed ? 3 : format.channels) + (adds_alpha ? 1 : 0),
          .dtype = format.depth == 16 ? DType::kUint16 : DType::kUint8,
          .orientation = orientation(bytes),
          .has_windows = png::has_plain_scanlines(format) && !has_color_key};
}

bool read_pixels(Bytes bytes, const ImageHeader& header, DType dtype, Rect window, bool known_clean,
                 Arena& arena, RowSink& sink) {
  const png::Format format = png::read_format(bytes);
  png::Unpacker::Output output{.dtype = dtype};
  png::Palette palette;
  if (format.indexed) {
    palette = png::read_palette(bytes);
    output.palette = &palette;
    output.palette_channels = header.channels;
  } else if (format.depth < 8) {
    output.scale = 255 / ((1 << format.depth) - 1);
  }
  png::Unpacker unpacker(format, window.x, output, arena, sink);
  return png::read_scanlines(bytes, format, window, known_clean, arena, unpacker);
}

bool decode_window(Bytes bytes, const ImageHeader& header, Rect window, bool known_clean,
                   Arena& arena, RowSink& sink) {
  return read_pixels(bytes, header, DType::kUint8, window, known_clean, arena, sink);
}

Array decode(Bytes bytes, const ImageHeader& header) {
  if (header.has_windows) {
    Arena arena;
    Array image = make_image(header.size, header.channels, header.dtype);
    ArrayFiller filler(image);
    if (read_pixels(bytes, header, header.dtype, Rect::of(header.size), false, arena, filler)) {
      return image;
    }
  }
  return png::decode_with_library(bytes, header);
}

std::optional<Array> read_labels(Bytes bytes, const ImageHeader& header) {
  const png::Format format = png::read_format(bytes);
  if (!format.indexed && format.depth != 1) return std::nullopt;
  const Rect whole = Rect::of(header.size);
  Arena arena;
  Array mask(DType::kUint8, {header.size.height, header.size.width});
  ArrayFiller filler(mask);
  png::Unpacker unpacker(format, whole.x, {}, arena, filler);
  if (!png::has_plain_scanlines(format) ||
      !png::read_scanlines(bytes, format, whole, false, arena, unpacker)) {
    const Array rows = png::read_rows_with_library(bytes, format);
    filler = ArrayFiller(mask);
    unpacker.add_rows(rows.data<uint8_t>(), rows.shape()[1], header.size.height);
  }
  return mask;
}

const ImageCodec kCodec{
    .name = "PNG",
    .extensions = {"png"},
    .recognizes = recognizes,
    .read_header = read_header,
    .decode = decode,
    .read_labels = read_labels,
    .decode_window = decode_window,
};
const ImageCodecRegistration kRegistration(kCodec);

}  // namespace
}  // namespace feedline
