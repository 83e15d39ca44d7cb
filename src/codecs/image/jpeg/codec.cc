// JPEG. feedline's own decoder takes the clean files that portable/header.h describes, and libjpeg
// takes all others.

#include <vector>

#include "codecs/image/exif.h"
#include "codecs/image/image.h"
#include "codecs/image/jpeg/index_builder.h"
#include "codecs/image/jpeg/library_decoder.h"
#include "codecs/image/jpeg/progressive/row_decoder.h"
#include "codecs/image/jpeg/scalar_decoder.h"

namespace feedline {
namespace {

bool recognizes(Bytes bytes) { return starts_with(bytes, "\xFF\xD8\xFF"); }

ImageHeader read_header(Bytes bytes) {
  FlJpegHeader ours;
  if (!fl_jpeg_read_header(bytes.data(), bytes.size(), &ours)) {
    return jpeg::LibraryDecoder::read_header(bytes);
  }
  return {.size = checked_size(ours.height, ours.width),
          .channels = static_cast<int>(ours.component_count),
          .orientation = exif_orientation(bytes.subspan(ours.exif, ours.exif_bytes))};
}

Array decode(Bytes bytes, const ImageHeader& header) {
  FlJpegHeader ours;
  if (fl_jpeg_read_header(bytes.data(), bytes.size(), &ours)) {
    const auto tables = std::make_unique<jpeg::HuffmanTables>();
    tables->load(bytes, ours);
    std::vector<uint8_t> index(jpeg::index_bytes(ours));
    if (jpeg::build_index(bytes, ours, *tables, index)) {
      return jpeg::decode_scalar(bytes, ours, index, header.reduction);
    }
  }
  if (const auto progressive = jpeg::ProgressiveJpeg::parse(bytes)) {
    std::vector<uint8_t> index(progressive->index_bytes());
    if (jpeg::build_index(*progressive, index)) {
      return jpeg::decode_scalar(*progressive, index, header.reduction);
    }
  }
  return jpeg::LibraryDecoder::decode(bytes, header);
}

}  // namespace

const ImageCodec kJpegCodec{
    .name = "JPEG",
    .extensions = {"jpg", "jpeg", "jpe", "jfif", "mpo"},
    .recognizes = recognizes,
    .read_header = read_header,
    .decode = decode,
};
const ImageCodecRegistration kRegistration(kJpegCodec);

}  // namespace feedline
