#include "codecs/image/png/library_decoder.h"

#include <spng.h>
#include <zlib.h>

#include <algorithm>
#include <memory>
#include <new>
#include <vector>

#include "codecs/image/png/chunks.h"
#include "core/fail.h"

namespace feedline::png {
namespace {

constexpr size_t kMaxMetadataBytes = size_t{64} << 20;

using Context = std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)>;

void check(int status) {
  if (status == SPNG_IO_EOF) throw DataError("the PNG is truncated");
  if (status != SPNG_OK) fail<DataError>("the PNG is damaged: {}", spng_strerror(status));
}

Context open_png(Bytes file) {
  Context context(spng_ctx_new(0), spng_ctx_free);
  if (!context) throw std::bad_alloc();
  check(spng_set_chunk_limits(context.get(), kMaxMetadataBytes, kMaxMetadataBytes));
  check(spng_set_png_buffer(context.get(), file.data(), file.size()));
  return context;
}

bool read_transparency(const Context& context, spng_trns& transparency) {
  const int status = spng_get_trns(context.get(), &transparency);
  if (status != SPNG_ECHUNKAVAIL) check(status);
  return status == SPNG_OK;
}

/// The data of the IDAT chunks, of which the last may be cut short.
struct PixelChunks {
  explicit PixelChunks(Bytes file) {
    Bytes rest = file.subspan(8);
    for (auto chunk = Chunk::first(file); chunk; chunk = chunk->next()) {
      if (chunk->is("IDAT")) {
        parts.push_back(chunk->data());
        have_right_crcs = have_right_crcs && chunk->has_right_crc();
      } else if (!parts.empty()) {
        return;
      }
      rest = chunk->rest.subspan(chunk->length + 12);
    }
    if (!starts_with(rest, "IDAT", 4)) return;
    parts.push_back(rest.subspan(8));
    have_right_crcs = false;
  }

  /// Returns whether the zlib stream ends with the right checksum.
  bool have_right_checksum() const {
    z_stream stream{};
    if (inflateInit(&stream) != Z_OK) throw std::bad_alloc();
    std::array<uint8_t, 16384> unwanted{};
    int status = Z_OK;
    for (const Bytes part : parts) {
      stream.next_in = const_cast<uint8_t*>(part.data());
      stream.avail_in = part.size();
      while (status == Z_OK && stream.avail_in > 0) {
        stream.next_out = unwanted.data();
        stream.avail_out = unwanted.size();
        status = inflate(&stream, Z_NO_FLUSH);
      }
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END;
  }

  std::vector<Bytes> parts;
  bool have_right_crcs = true;
};

// libspng stops at the last pixel, before the last chunk's CRC and perhaps the stream's checksum.
// If either of them is right, so are the pixels.
void decode_into(const Array& out, Bytes file, int format, int flags) {
  check(spng_decode_image(open_png(file).get(), out.data(), out.byte_size(), format, flags));
  const PixelChunks chunks(file);
  if (!chunks.have_right_crcs && !chunks.have_right_checksum()) check(SPNG_ECHUNK_CRC);
}

}  // namespace

Format read_format(Bytes file) {
  spng_ihdr ihdr{};
  check(spng_get_ihdr(open_png(file).get(), &ihdr));
  const bool indexed = ihdr.color_type == SPNG_COLOR_TYPE_INDEXED;
  const int colors = (ihdr.color_type & 2) != 0 && !indexed ? 3 : 1;
  return {.size = checked_size(ihdr.height, ihdr.width),
          .depth = ihdr.bit_depth,
          .channels = colors + ((ihdr.color_type & 4) != 0 ? 1 : 0),
          .indexed = indexed,
          .interlaced = ihdr.interlace_method != SPNG_INTERLACE_NONE};
}

bool has_transparency_chunk(Bytes file) {
  spng_trns transparency{};
  return read_transparency(open_png(file), transparency);
}

Palette read_palette(Bytes file) {
  const Context context = open_png(file);
  spng_plte colors{};
  check(spng_get_plte(context.get(), &colors));
  spng_trns transparency{};
  const size_t alphas = read_transparency(context, transparency) ? transparency.n_type3_entries : 0;
  Palette palette;
  for (size_t i = 0; i < palette.size(); ++i) {
    const spng_plte_entry& color = colors.entries[i];
    palette[i] = {color.red, color.green, color.blue,
                  i < alphas ? transparency.type3_alpha[i] : uint8_t{255}};
  }
  return palette;
}

Array decode_with_library(Bytes file, const ImageHeader& header) {
  // libspng can give any image as RGBA, but the narrower formats only for some.
  int format = header.dtype == DType::kUint16 ? SPNG_FMT_RGBA16 : SPNG_FMT_RGBA8;
  int channels = 4;
  if (header.dtype == DType::kUint8 && header.channels % 2 == 1) {
    format = header.channels == 1 ? SPNG_FMT_G8 : SPNG_FMT_RGB8;
    channels = header.channels;
  }
  Array image = make_image(header.size, channels, header.dtype);
  decode_into(image, file, format, channels == 4 ? SPNG_DECODE_TRNS : 0);
  return image;
}

Array read_rows_with_library(Bytes file, const Format& format) {
  Array rows(DType::kUint8, {format.size.height, format.row_bytes(format.size.width)});
  // With several pixels in a byte, each pass of an interlaced file adds its bits to those there.
  std::fill_n(rows.data<uint8_t>(), rows.size(), 0);
  decode_into(rows, file, SPNG_FMT_PNG, 0);
  return rows;
}

}  // namespace feedline::png
