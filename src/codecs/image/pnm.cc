// Binary PGM and PPM, which torchvision's ImageFolder takes too.

#include <algorithm>
#include <cctype>

#include "codecs/image/image.h"
#include "core/element.h"
#include "feedline/error.h"

namespace feedline {
namespace {

struct Pnm {
  ImageHeader header;
  int64_t white = 0;
  Bytes pixels;
};

// Reads a number and the one blank after it.
int64_t take_number(Bytes& rest) {
  int64_t number = -1;
  for (bool in_comment = false; !rest.empty() && number <= kMaxSide;) {
    const uint8_t letter = rest.front();
    rest = rest.subspan(1);
    if (in_comment || letter == '#') {
      in_comment = letter != '\n' && letter != '\r';
    } else if (std::isdigit(letter) != 0) {
      number = std::max<int64_t>(number, 0) * 10 + (letter - '0');
    } else if (std::isspace(letter) == 0) {
      break;
    } else if (number >= 0) {
      return number;
    }
  }
  throw DataError("the PNM header is damaged");
}

Pnm parse(Bytes bytes) {
  Bytes rest = bytes.subspan(2);
  const int64_t width = take_number(rest);
  const int64_t height = take_number(rest);
  const int64_t white = take_number(rest);
  if (white < 1 || white > 65535) throw DataError("the PNM header is damaged");
  return {{.size = checked_size(height, width),
           .channels = bytes[1] == '5' ? 1 : 3,
           .dtype = white > 255 ? DType::kUint16 : DType::kUint8},
          white,
          rest};
}

bool recognizes(Bytes bytes) { return starts_with(bytes, "P5") || starts_with(bytes, "P6"); }
ImageHeader read_header(Bytes bytes) { return parse(bytes).header; }

Array decode(Bytes bytes, const ImageHeader& header) {
  const Pnm pnm = parse(bytes);
  const int64_t count = header.size.area() * header.channels;
  if (pnm.pixels.size() < count * dtype_size(header.dtype)) {
    throw DataError("the PNM image is truncated");
  }
  Array image = make_image(header.size, header.channels, header.dtype);
  if (pnm.white == 255) {
    std::copy_n(pnm.pixels.begin(), count, image.data<uint8_t>());
    return image;
  }
  for (int64_t i = 0; i < count; ++i) {
    const int value =
        pnm.white > 255 ? pnm.pixels[2 * i] << 8 | pnm.pixels[2 * i + 1] : pnm.pixels[i];
    store_element(image.data(), header.dtype, i,
                  value / static_cast<double>(pnm.white) * white_level(header.dtype));
  }
  return image;
}

const ImageCodec kCodec{
    .name = "PNM",
    .extensions = {"ppm", "pgm", "pnm"},
    .recognizes = recognizes,
    .read_header = read_header,
    .decode = decode,
};
const ImageCodecRegistration kRegistration(kCodec);

}  // namespace
}  // namespace feedline
