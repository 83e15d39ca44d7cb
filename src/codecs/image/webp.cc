#include <webp/decode.h>
#include <webp/demux.h>

#include <algorithm>
#include <memory>

#include "codecs/image/exif.h"
#include "codecs/image/image.h"
#include "core/memory.h"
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
          .orientation = orientation(bytes),
          .has_windows = features.has_animation == 0};
}

Array decode(Bytes bytes, const ImageHeader& header) {
  if (read_features(bytes).has_animation != 0) return decode_first_frame(bytes, header.size);
  Array image = make_image(header.size, header.channels);
  const auto decode_into = header.channels == 4 ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  check(decode_into(bytes.data(), bytes.size(), image.data<uint8_t>(), image.byte_size(),
                    header.size.width * header.channels) != nullptr);
  return image;
}

// Returns the part to ask libwebp for, so that `window` has the pixels of the whole image. libwebp
// adds the loop filter's margins itself.
Rect region_for(Rect window, Size size, const WebPBitstreamFeatures& features) {
  constexpr int kLossless = 2;
  if (features.format == kLossless) return window;
  // Chroma is interpolated as if the region's edges were the image's, and libwebp rounds the
  // region's corner down to even coordinates.
  const auto with_margins = [](Span span) { return Span{(span.begin - 1) & ~1, span.end + 1}; };
  Rect region = Rect{with_margins(window.y), with_margins(window.x)}.overlap(Rect::of(size));
  // libwebp skips the alpha rows above the region even under the horizontal filter, which predicts
  // each row's first value from the row above.
  if (features.has_alpha != 0) region.y.begin = 0;
  return region;
}

bool decode_window(Bytes bytes, const ImageHeader& header, Rect window, bool known_clean,
                   Arena& arena, RowSink& sink) {
  WebPDecoderConfig config;
  if (WebPInitDecoderConfig(&config) == 0) return false;
  Rect region = region_for(window, header.size, read_features(bytes));
  // libwebp stops after the region's last row, and would miss any damage below it.
  if (!known_clean) region.y.end = header.size.height;
  config.options.use_cropping = 1;
  config.options.crop_top = region.y.begin;
  config.options.crop_left = region.x.begin;
  config.options.crop_height = region.y.length();
  config.options.crop_width = region.x.length();

  const int stride = region.x.length() * header.channels;
  const auto pixels = arena.array<uint8_t>(region.size().area() * header.channels);
  config.output.colorspace = header.channels == 4 ? MODE_RGBA : MODE_RGB;
  config.output.is_external_memory = 1;
  config.output.u.RGBA = {.rgba = pixels.data(), .stride = stride, .size = pixels.size()};
  if (WebPDecode(bytes.data(), bytes.size(), &config) != VP8_STATUS_OK) return false;

  const int64_t corner = int64_t{window.y.begin - region.y.begin} * stride +
                         int64_t{window.x.begin - region.x.begin} * header.channels;
  sink.add_rows(&pixels[corner], stride, window.y.length());
  return true;
}

const ImageCodec kCodec{
    .name = "WebP",
    .extensions = {"webp"},
    .recognizes = recognizes,
    .read_header = read_header,
    .decode = decode,
    .decode_window = decode_window,
};
const ImageCodecRegistration kRegistration(kCodec);

}  // namespace
}  // namespace feedline
