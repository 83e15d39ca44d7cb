// AVIF, through the system's libavif. That depends on several video codecs, so it is not linked,
// but loaded for the first AVIF.

#include <avif/avif.h>

#include <algorithm>
#include <array>
#include <memory>

#include "codecs/image/image.h"
#include "codecs/optional_library.h"
#include "core/fail.h"

namespace feedline {
namespace {

// The library's structs differ between sonames, so only the one that matches the header will do.
static_assert(AVIF_VERSION >= 110000 && AVIF_VERSION_MAJOR <= 1, "libavif 0.11 or 1.x is needed");
constexpr int kAvifSoVersion = AVIF_VERSION_MAJOR == 0 ? 15 : 16;

struct Libavif {
  Libavif() {
    const OptionalLibrary library(
        fmt::format("libavif.so.{}", kAvifSoVersion),
        fmt::format(
            R"(DecodeImage: AVIF files need libavif; install it with "apt install libavif{}")",
            kAvifSoVersion));
    library.load(create, "avifDecoderCreate");
    library.load(destroy, "avifDecoderDestroy");
    library.load(set_input, "avifDecoderSetIOMemory");
    library.load(parse, "avifDecoderParse");
    library.load(next_image, "avifDecoderNextImage");
    library.load(set_rgb_defaults, "avifRGBImageSetDefaults");
    library.load(to_rgb, "avifImageYUVToRGB");
    library.load(describe, "avifResultToString");
  }

  decltype(&avifDecoderCreate) create = nullptr;
  decltype(&avifDecoderDestroy) destroy = nullptr;
  decltype(&avifDecoderSetIOMemory) set_input = nullptr;
  decltype(&avifDecoderParse) parse = nullptr;
  decltype(&avifDecoderNextImage) next_image = nullptr;
  decltype(&avifRGBImageSetDefaults) set_rgb_defaults = nullptr;
  decltype(&avifImageYUVToRGB) to_rgb = nullptr;
  decltype(&avifResultToString) describe = nullptr;
};

const Libavif& libavif() {
  static const Libavif functions;
  return functions;
}

// Returns the EXIF orientation that equals the file's rotation and mirroring. As in Pillow, these
// replace any orientation in the file's EXIF block.
int avif_orientation(const avifImage& image) {
  // Each row is one more quarter turn anticlockwise. The columns are: not mirrored, mirrored top to
  // bottom, and mirrored left to right.
  constexpr std::array<std::array<int, 3>, 4> kOrientations{
      {{1, 4, 2}, {8, 5, 7}, {3, 2, 4}, {6, 7, 5}}};
  const auto [axis] = image.imir;  // The member's name differs between versions.
  const int turns = (image.transformFlags & AVIF_TRANSFORM_IROT) != 0 ? image.irot.angle % 4 : 0;
  const int mirror = (image.transformFlags & AVIF_TRANSFORM_IMIR) != 0 ? 1 + axis % 2 : 0;
  return kOrientations[turns][mirror];
}

/// An AVIF in memory whose container has been parsed.
class Avif {
 public:
  explicit Avif(Bytes bytes) {
    if (!decoder_) throw std::bad_alloc();
    // Older encoders leave out properties that the standard asks for, but that no pixel depends on.
    decoder_->strictFlags = AVIF_STRICT_DISABLED;
    decoder_->ignoreExif = AVIF_TRUE;
    decoder_->ignoreXMP = AVIF_TRUE;
    check(lib_.set_input(decoder_.get(), bytes.data(), bytes.size()));
    check(lib_.parse(decoder_.get()));
  }

  ImageHeader header() const {
    const avifImage& image = *decoder_->image;
    const bool gray = image.yuvFormat == AVIF_PIXEL_FORMAT_YUV400;
    return {.size = checked_size(image.height, image.width),
            .channels = (gray ? 1 : 3) + (decoder_->alphaPresent ? 1 : 0),
            .dtype = image.depth > 8 ? DType::kUint16 : DType::kUint8,
            .orientation = avif_orientation(image)};
  }

  Array decode(const ImageHeader& header) {
    // The coded frame states a size of its own, which max_pixels has not seen. It may exceed the
    // image's by a little, as a grid's tiles do.
    decoder_->imageSizeLimit =
        std::clamp<int64_t>(4 * header.size.area(), 1 << 22, decoder_->imageSizeLimit);
    check(lib_.next_image(decoder_.get()));
    const avifImage& frame = *decoder_->image;
    if (checked_size(frame.height, frame.width) != header.size) {
      check(AVIF_RESULT_ISPE_SIZE_MISMATCH);
    }

    const int channels = decoder_->alphaPresent ? 4 : 3;
    Array image = make_image(header.size, channels, header.dtype);
    avifRGBImage rgb{};
    lib_.set_rgb_defaults(&rgb, &frame);
    rgb.format = channels == 4 ? AVIF_RGB_FORMAT_RGBA : AVIF_RGB_FORMAT_RGB;
    rgb.depth = 8 * dtype_size(header.dtype);
    rgb.pixels = static_cast<uint8_t*>(image.data());
    rgb.rowBytes = image.byte_size() / header.size.height;
    check(lib_.to_rgb(&frame, &rgb));
    return image;
  }

 private:
  void check(avifResult result) const {
    if (result == AVIF_RESULT_OK) return;
    if (result == AVIF_RESULT_OUT_OF_MEMORY) throw std::bad_alloc();
    if (result == AVIF_RESULT_NO_CODEC_AVAILABLE) {
      throw Error("DecodeImage: this libavif has no AV1 decoder; install one built with dav1d");
    }
    const char* detail = decoder_->diag.error;
    fail<DataError>("the AVIF is damaged or of an unsupported kind: {}",
                    *detail != '\0' ? detail : lib_.describe(result));
  }

  const Libavif& lib_ = libavif();
  std::unique_ptr<avifDecoder, void (*)(avifDecoder*)> decoder_{lib_.create(), lib_.destroy};
};

// The first box lists brands of four letters each. HEIC and MP4 files differ only in those.
bool recognizes(Bytes bytes) {
  if (!starts_with(bytes, "ftyp", 4) || bytes[0] != 0 || bytes[1] != 0) return false;
  const size_t box_end = bytes[2] << 8 | bytes[3];
  for (size_t at = 8; at < box_end; at += 4) {
    if (starts_with(bytes, "avif", at) || starts_with(bytes, "avis", at)) return true;
  }
  return false;
}

ImageHeader read_header(Bytes bytes) { return Avif(bytes).header(); }

Array decode(Bytes bytes, const ImageHeader& header) { return Avif(bytes).decode(header); }

const ImageCodec kCodec{
    .name = "AVIF",
    .extensions = {"avif"},
    .recognizes = recognizes,
    .read_header = read_header,
    .decode = decode,
};
const ImageCodecRegistration kRegistration(kCodec);

}  // namespace
}  // namespace feedline
