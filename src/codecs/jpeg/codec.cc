#include <algorithm>

#include "codecs/image.h"
#include "codecs/jpeg/library_decoder.h"

namespace feedline {
namespace {

bool recognizes(Bytes bytes) { return starts_with(bytes, "\xFF\xD8\xFF"); }

Array decode(Bytes bytes, const ImageHeader& header) {
  jpeg::LibraryDecoder decoder(bytes, Rect::of(header.size));
  Array image = make_image(header.size, decoder.channels());
  const int64_t row_bytes = int64_t{header.size.width} * decoder.channels();
  auto* out = image.data<uint8_t>();
  for (int left = header.size.height; left > 0;) {
    const auto rows = decoder.read(left);
    for (int y = 0; y < rows.count; ++y) {
      out = std::copy_n(rows.first + y * rows.stride, row_bytes, out);
    }
    left -= rows.count;
  }
  return image;
}

}  // namespace

const ImageCodec kJpegCodec{"JPEG", recognizes, jpeg::LibraryDecoder::read_header, decode};

}  // namespace feedline
