#include "sources/arrow/decoded_image.h"

#include <cstring>

#include "codecs/image/image.h"
#include "codecs/image/jpeg/library_decoder.h"
#include "codecs/image/mask.h"

namespace feedline::arrow {
namespace {

constexpr int kPalette = -1;
constexpr int kUnusual = 0;
// Pillow warns of a larger image, and refuses one of twice the size.
constexpr int64_t kPillowsPixelLimit = 89'478'485;

bool contains(Bytes bytes, std::string_view text) {
  return memmem(bytes.data(), bytes.size(), text.data(), text.size()) != nullptr;
}

// The header counts CMYK as three channels, so this looks for the frame itself.
int jpeg_components(Bytes bytes) {
  for (size_t at = 2; at + 9 < bytes.size() && bytes[at] == 0xFF;) {
    if (bytes[at + 1] >= 0xC0 && bytes[at + 1] <= 0xC2) return bytes[at + 9];
    at += 2 + (bytes[at + 2] << 8 | bytes[at + 3]);
  }
  return kUnusual;
}

int png_channels(Bytes bytes) {
  constexpr size_t kDepth = 24;
  constexpr size_t kColorType = 25;
  if (contains(bytes, "eXIf") || contains(bytes, "Raw profile type")) return kUnusual;
  const int type = bytes[kColorType];
  if (type == 3) return kPalette;
  if (bytes[kDepth] != 8) return kUnusual;
  return ((type & 2) != 0 ? 3 : 1) + ((type & 4) != 0 ? 1 : 0);
}

// Returns the channels of the mode that Pillow opens the file in.
int pillows_channels(Bytes bytes, const ImageHeader& header) {
  // Pillow also finds an orientation in XMP.
  if (header.orientation != 1 || header.size.area() > kPillowsPixelLimit ||
      contains(bytes, "tiff:Orientation")) {
    return kUnusual;
  }
  if (header.codec == &kJpegCodec) {
    return jpeg_components(bytes) == header.channels ? header.channels : kUnusual;
  }
  if (header.codec->name == "PNG") return png_channels(bytes);
  return header.codec->name == "WebP" && header.channels == 3 ? 3 : kUnusual;
}

Array decode_pixels(Bytes bytes, const ImageHeader& header, int channels) {
  if (channels == kPalette) return decode_mask(bytes, header);
  // A codec's own `decode` is the reference decoder, which for JPEG is slow.
  Array pixels = header.codec == &kJpegCodec ? jpeg::LibraryDecoder::decode(bytes, header)
                                             : decode_image(bytes, header, channels, DType::kUint8);
  if (const auto stored = static_cast<int>(pixels.shape()[2]); stored != channels) {
    const Array converted = make_image(header.size, channels);
    convert_channels(pixels.data<uint8_t>(), stored, converted.data<uint8_t>(), channels,
                     header.size.area());
    pixels = converted;
  }
  if (channels > 1) return pixels;
  return {DType::kUint8, {header.size.height, header.size.width}, pixels.memory()};
}

}  // namespace

std::optional<Field> decode_like_datasets(const Array& file, const ImageColumn& column) {
  using Role = ImageColumn::Role;
  try {
    const ImageHeader header = read_image_header(file.bytes());
    int channels = pillows_channels(file.bytes(), header);
    if (channels == kUnusual) return std::nullopt;
    if (column.channels != 0) channels = column.channels;
    if (channels == kPalette && column.role == Role::kImage) channels = 3;
    const bool is_mask =
        column.role == Role::kMask || (column.role == Role::kBesideImage && channels <= 1);
    return Field{.kind = column.role == Role::kImage ? Kind::kImage
                         : is_mask                   ? Kind::kMask
                                                     : Kind::kArray,
                 .array = decode_pixels(file.bytes(), header, channels),
                 .ragged = true};
  } catch (const DataError&) {
    return std::nullopt;
  }
}

}  // namespace feedline::arrow
