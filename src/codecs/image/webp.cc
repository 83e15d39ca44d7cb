#include <webp/decode.h>
#include <webp/demux.h>

#include <algorithm>
#include <memory>

#include "codecs/image/exif.h"
#include "codecs/image/image.h"
#include "feedline/error.h"

namespace feedline {
namespace {

void check(bool succeeded) {
  if (!succeeded) throw DataError("the WebP image is damaged or truncated");
}

WebPBitstreamFeatures read_features(Bytes bytes) {
  WebPBitstreamFeatures features{};
  check(WebPGetFeatures(bytes.data(), bytes.size(), &features) == VP8_STATUS_OK);
  return features;
}

int orientation(Bytes bytes) {
  const WebPData data{bytes.data(), bytes.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> demuxer(WebPDemux(&data),
                                                                         WebPDemuxDelete);
  check(demuxer != nullptr);
  WebPChunkIterator exif{};
  if (WebPDemuxGetChunk(demuxer.get(), "EXIF", 1, &exif) == 0) return 1;
  const int result = exif_orientation({exif.chunk.bytes, exif.chunk.size});
  WebPDemuxReleaseChunkIterator(&exif);
  return result;
}

Array decode_first_frame(Bytes bytes, Size size) {
  const WebPData data{bytes.data(), bytes.size()};
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo info{};
  check(decoder && WebPAnimDecoderGetInfo(decoder.get(), &info) != 0);
  check(checked_size(info.canvas_height, info.canvas_width) == size);
  uint8_t* canvas = nullptr;
  int timestamp = 0;
  check(WebPAnimDecoderGetNext(decoder.get(), &canvas, &timestamp) != 0);
  Array image = make_image(size, 4);
  std::copy_n(canvas, image.size(), image.data<uint8_t>());
  return image;
}

bool recognizes(Bytes bytes) { return starts_with(bytes, "RIFF") && starts_with(bytes, "WEBP", 8); }

ImageHeader read_header(Bytes bytes) {
  const WebPBitstreamFeatures features = read_features(bytes);
  return {.size = checked_size(features.height, features.width),
          .channels = features.has_alpha != 0 ? 4 : 3,
          .orientation = orientation(bytes)};
}

Array decode(Bytes bytes, const ImageHeader& header) {
  if (read_features(bytes).has_animation != 0) return decode_first_frame(bytes, header.size);
  Array image = make_image(header.size, header.channels);
  const auto decode_into = header.channels == 4 ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  check(decode_into(bytes.data(), bytes.size(), image.data<uint8_t>(), image.byte_size(),
                    header.size.width * header.channels) != nullptr);
  return image;
}

const ImageCodec kCodec{
    .name = "WebP",
    .extensions = {"webp"},
    .recognizes = recognizes,
    .read_header = read_header,
    .decode = decode,
};
const ImageCodecRegistration kRegistration(kCodec);

}  // namespace
}  // namespace feedline
