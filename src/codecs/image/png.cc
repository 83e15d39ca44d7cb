#include <spng.h>

#include <algorithm>
#include <memory>
#include <new>

#include "codecs/image/exif.h"
#include "codecs/image/mask.h"
#include "core/fail.h"

namespace feedline {
namespace {

constexpr size_t kMaxMetadataBytes = size_t{64} << 20;

using Context = std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)>;

void check(int status) {
  if (status == SPNG_IO_EOF) throw DataError("the PNG is truncated");
  if (status != SPNG_OK) fail<DataError>("the PNG is damaged: {}", spng_strerror(status));
}

Context open_png(Bytes bytes, spng_ihdr& ihdr) {
  Context context(spng_ctx_new(0), spng_ctx_free);
  if (!context) throw std::bad_alloc();
  check(spng_set_chunk_limits(context.get(), kMaxMetadataBytes, kMaxMetadataBytes));
  check(spng_set_png_buffer(context.get(), bytes.data(), bytes.size()));
  check(spng_get_ihdr(context.get(), &ihdr));
  return context;
}

// libspng refuses to give EXIF data that it has not validated, so the chunks are walked here.
int orientation(Bytes bytes) {
  for (size_t at = 8; at + 12 <= bytes.size();) {
    size_t length = 0;
    for (size_t i = 0; i < 4; ++i) length = length << 8 | bytes[at + i];
    if (length > bytes.size() - at - 12) break;
    if (starts_with(bytes, "eXIf", at + 4)) return exif_orientation(bytes.subspan(at + 8, length));
    at += length + 12;
  }
  return 1;
}

bool recognizes(Bytes bytes) { return starts_with(bytes, "\x89PNG\r\n\x1a\n"); }

ImageHeader read_header(Bytes bytes) {
  spng_ihdr ihdr{};
  const Context context = open_png(bytes, ihdr);
  spng_trns transparency{};
  const int status = spng_get_trns(context.get(), &transparency);
  if (status != SPNG_ECHUNKAVAIL) check(status);
  const bool colored = (ihdr.color_type & 2) != 0;
  const bool alpha = (ihdr.color_type & 4) != 0 || status == SPNG_OK;
  return {.size = checked_size(ihdr.height, ihdr.width),
          .channels = (colored ? 3 : 1) + (alpha ? 1 : 0),
          .dtype = ihdr.bit_depth == 16 ? DType::kUint16 : DType::kUint8,
          .orientation = orientation(bytes)};
}

Array decode(Bytes bytes, const ImageHeader& header) {
  spng_ihdr ihdr{};
  const Context context = open_png(bytes, ihdr);
  // libspng can give any image as RGBA, but the narrower formats only for some.
  int format = header.dtype == DType::kUint16 ? SPNG_FMT_RGBA16 : SPNG_FMT_RGBA8;
  int channels = 4;
  if (header.dtype == DType::kUint8 && header.channels % 2 == 1) {
    format = header.channels == 1 ? SPNG_FMT_G8 : SPNG_FMT_RGB8;
    channels = header.channels;
  }
  Array image = make_image(header.size, channels, header.dtype);
  check(spng_decode_image(context.get(), image.data(), image.byte_size(), format,
                          channels == 4 ? SPNG_DECODE_TRNS : 0));
  return image;
}

std::optional<Array> read_labels(Bytes bytes, const ImageHeader& header) {
  spng_ihdr ihdr{};
  const Context context = open_png(bytes, ihdr);
  if (ihdr.color_type != SPNG_COLOR_TYPE_INDEXED && ihdr.bit_depth != 1) return std::nullopt;
  const auto [height, width] = header.size;
  const int64_t row_bytes = divide_up<int64_t>(int64_t{width} * ihdr.bit_depth, 8);
  Array packed(DType::kUint8, {height, row_bytes});
  // With several pixels in a byte, each pass of an interlaced file adds its bits to those there.
  std::fill_n(packed.data<uint8_t>(), packed.size(), 0);
  check(spng_decode_image(context.get(), packed.data(), packed.byte_size(), SPNG_FMT_PNG, 0));
  if (ihdr.bit_depth == 8) return packed;

  Array mask(DType::kUint8, {height, width});
  auto* out = mask.data<uint8_t>();
  for (int y = 0; y < height; ++y) {
    const Bytes row = packed.bytes().subspan(y * row_bytes);
    for (int x = 0; x < width; ++x) *out++ = unpack_bits(row, ihdr.bit_depth, x);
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
};
const ImageCodecRegistration kRegistration(kCodec);

}  // namespace
}  // namespace feedline
