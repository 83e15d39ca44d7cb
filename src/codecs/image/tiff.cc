#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <memory>
#include <vector>

#include "codecs/image/exif.h"
#include "codecs/image/libtiff.h"
#include "codecs/image/mask.h"
#include "core/fail.h"

namespace feedline {
namespace {

/// The first page of a TIFF in memory. Its sizes and pixels are given upright.
class Tiff {
 public:
  explicit Tiff(Bytes bytes) : bytes_(bytes) {
    TIFFOpenOptions* options = lib_.TIFFOpenOptionsAlloc();
    if (options == nullptr) throw std::bad_alloc();
    lib_.TIFFOpenOptionsSetErrorHandlerExtR(options, keep_message, &message_);
    lib_.TIFFOpenOptionsSetWarningHandlerExtR(options, keep_message, nullptr);
    lib_.TIFFOpenOptionsSetMaxSingleMemAlloc(options, kMaxPixels);
    file_.reset(lib_.TIFFClientOpenExt(
        "", "r", this, read, [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; }, seek,
        [](thandle_t) { return 0; }, length, nullptr, nullptr, options));
    lib_.TIFFOpenOptionsFree(options);
    check(file_ != nullptr);

    bits_ = tag<uint16_t>(TIFFTAG_BITSPERSAMPLE);
    samples_ = tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
    photometric_ = tag<uint16_t>(TIFFTAG_PHOTOMETRIC);
    const auto format = tag<uint16_t>(TIFFTAG_SAMPLEFORMAT);
    if (bits_ > 16 || (format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID)) {
      throw DataError("a TIFF with signed, floating-point or 32-bit samples is not supported");
    }
    if (samples_ < color_samples() || samples_ > color_samples() + 1) {
      fail<DataError>("a TIFF with {} samples a pixel in its colour model is not supported",
                      samples_);
    }
    stored_size_ =
        checked_size(tag<uint32_t>(TIFFTAG_IMAGELENGTH), tag<uint32_t>(TIFFTAG_IMAGEWIDTH));
    const int orientation = tag<uint16_t>(TIFFTAG_ORIENTATION);
    if (orientation >= 1 && orientation <= 8) orientation_ = orientation;
  }

  ImageHeader header() const {
    const bool gray = photometric_ <= PHOTOMETRIC_MINISBLACK;
    const bool alpha = samples_ > color_samples() && photometric_ != PHOTOMETRIC_SEPARATED;
    return {.size = upright_size(stored_size_, orientation_),
            .channels = (gray ? 1 : 3) + (alpha ? 1 : 0),
            .dtype = is_direct() && bits_ == 16 ? DType::kUint16 : DType::kUint8,
            .premultiplied = alpha && has_associated_alpha(),
            .applied_orientation = orientation_};
  }

  Array decode(const ImageHeader& header) const {
    if (!is_direct()) return read_as_rgba();
    const Array image = read_samples(header.dtype);
    return photometric_ == PHOTOMETRIC_SEPARATED ? from_cmyk(image, header.size) : image;
  }

  std::optional<Array> labels(const ImageHeader& header) const {
    const bool has_palette = photometric_ == PHOTOMETRIC_PALETTE;
    if (has_palette ? bits_ != 8 : bits_ > 8 && !is_direct()) {
      fail<DataError>("a TIFF of this kind with {} bits a sample cannot be a mask; save it as PNG",
                      bits_);
    }
    if (!has_palette && bits_ != 1) return std::nullopt;
    const Array pixels = has_palette ? read_samples(header.dtype) : read_as_rgba();
    const int64_t channels = pixels.shape()[2];
    Array mask(DType::kUint8, {header.size.height, header.size.width});
    for (int64_t i = 0; i < header.size.area(); ++i) {
      mask.data<uint8_t>()[i] = pixels.data<uint8_t>()[i * channels] >> (8 - bits_);
    }
    return mask;
  }

 private:
  using Message = std::array<char, 200>;

  static int keep_message(TIFF* /*file*/, void* target, const char* /*module*/, const char* format,
                          va_list values) {
    auto* message = static_cast<Message*>(target);
    if (message != nullptr && message->front() == '\0') {
      std::vsnprintf(message->data(), message->size(), format, values);
    }
    return 1;  // Handled: nothing goes to standard error.
  }

  static tmsize_t read(thandle_t handle, void* out, tmsize_t wanted) {
    Tiff& self = *static_cast<Tiff*>(handle);
    const Bytes rest = self.bytes_.subspan(std::min<toff_t>(self.offset_, self.bytes_.size()));
    const size_t count = std::min<size_t>(wanted, rest.size());
    std::copy_n(rest.begin(), count, static_cast<uint8_t*>(out));
    self.offset_ += count;
    return static_cast<tmsize_t>(count);
  }

  static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    Tiff& self = *static_cast<Tiff*>(handle);
    if (whence != SEEK_SET) offset += whence == SEEK_CUR ? self.offset_ : self.bytes_.size();
    return self.offset_ = offset;
  }

  static toff_t length(thandle_t handle) { return static_cast<Tiff*>(handle)->bytes_.size(); }

  void check(bool succeeded) const {
    if (succeeded) return;
    fail<DataError>("the TIFF is damaged or of an unsupported kind: {}",
                    message_.front() != '\0' ? message_.data() : "its layout is inconsistent");
  }

  template <typename T>
  T tag(uint32_t number) const {
    T value = 0;
    lib_.TIFFGetFieldDefaulted(file_.get(), number, &value);
    return value;
  }

  bool has_associated_alpha() const {
    uint16_t count = 0;
    const uint16_t* kinds = nullptr;
    lib_.TIFFGetFieldDefaulted(file_.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
    return count > 0 && kinds[0] == EXTRASAMPLE_ASSOCALPHA;
  }

  int color_samples() const {
    if (photometric_ <= PHOTOMETRIC_MINISBLACK || photometric_ == PHOTOMETRIC_PALETTE) return 1;
    return photometric_ == PHOTOMETRIC_SEPARATED ? 4 : 3;
  }

  // Whether the stored samples are the pixels. libtiff's RGBA reader covers the rest, but it
  // rounds 16 bits to 8, multiplies by alpha and truncates CMYK.
  bool is_direct() const {
    if (photometric_ == PHOTOMETRIC_SEPARATED) return bits_ == 8;
    return (bits_ == 8 || bits_ == 16) &&
           (photometric_ == PHOTOMETRIC_MINISBLACK || photometric_ == PHOTOMETRIC_RGB);
  }

  Array read_as_rgba() const {
    const Array image = make_image(stored_size_, 4);
    std::memset(image.data(), 0, image.size());
    // Asking for the file's own orientation leaves the rows as they are stored. libtiff can only
    // flip.
    check(lib_.TIFFReadRGBAImageOriented(file_.get(), stored_size_.width, stored_size_.height,
                                         image.data<uint32_t>(), orientation_, 1) != 0);
    return upright_pixels(image, orientation_);
  }

  // Returns the size of a tile, or of a strip.
  Size block_size(Size image, bool tiled) const {
    if (!tiled) {
      return checked_size(std::min<int64_t>(tag<uint32_t>(TIFFTAG_ROWSPERSTRIP), image.height),
                          image.width);
    }
    const Size tile =
        checked_size(tag<uint32_t>(TIFFTAG_TILELENGTH), tag<uint32_t>(TIFFTAG_TILEWIDTH));
    check(tile.area() <= std::max<int64_t>(4 * image.area(), 1 << 24));
    return tile;
  }

  Array read_samples(DType dtype) const {
    const Size size = stored_size_;
    const bool tiled = lib_.TIFFIsTiled(file_.get()) != 0;
    const Size block = block_size(size, tiled);
    const auto read_block = tiled ? lib_.TIFFReadEncodedTile : lib_.TIFFReadEncodedStrip;
    const int planes = tag<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? samples_ : 1;
    const int64_t pixel_bytes = int64_t{samples_} * bits_ / 8;
    const int64_t stored_bytes = pixel_bytes / planes;

    const Array image = make_image(size, samples_, dtype);
    const Array buffer(DType::kUint8, {block.area() * stored_bytes});
    uint32_t number = 0;
    for (int plane = 0; plane < planes; ++plane) {
      for (int top = 0; top < size.height; top += block.height) {
        for (int left = 0; left < size.width; left += block.width) {
          const int64_t rows = std::min(block.height, size.height - top);
          const int64_t columns = std::min(block.width, size.width - left);
          // For some damage, libtiff reports more than it has written.
          std::memset(buffer.data(), 0, buffer.size());
          check(read_block(file_.get(), number++, buffer.data(), buffer.size()) >=
                rows * block.width * stored_bytes);
          for (int64_t y = 0; y < rows; ++y) {
            const uint8_t* in = buffer.data<uint8_t>() + y * block.width * stored_bytes;
            uint8_t* out = image.data<uint8_t>() + ((top + y) * size.width + left) * pixel_bytes +
                           plane * stored_bytes;
            scatter(in, stored_bytes, out, pixel_bytes, columns);
          }
        }
      }
    }
    return upright_pixels(image, orientation_);
  }

  static void scatter(const uint8_t* in, int64_t in_step, uint8_t* out, int64_t out_step,
                      int64_t count) {
    if (in_step == out_step) {
      std::memcpy(out, in, count * in_step);
      return;
    }
    for (int64_t x = 0; x < count; ++x) std::memcpy(out + x * out_step, in + x * in_step, in_step);
  }

  Array from_cmyk(const Array& inks, Size size) const {
    Array image = make_image(size, 3);
    const auto* in = inks.data<uint8_t>();
    auto* out = image.data<uint8_t>();
    for (int64_t i = 0; i < size.area(); ++i, in += samples_) {
      for (int c = 0; c < 3; ++c) *out++ = cmyk_to_rgb(255 - in[c], 255 - in[3]);
    }
    return image;
  }

  const Libtiff& lib_ = libtiff();
  Bytes bytes_;
  toff_t offset_ = 0;
  Message message_{};
  std::unique_ptr<TIFF, void (*)(TIFF*)> file_{nullptr, lib_.TIFFClose};
  Size stored_size_;
  int orientation_ = 1;
  int bits_ = 0;
  int samples_ = 0;
  int photometric_ = 0;
};

bool recognizes(Bytes bytes) {
  using namespace std::string_view_literals;
  return std::ranges::any_of(std::array{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv},
                             [&](std::string_view magic) { return starts_with(bytes, magic); });
}
ImageHeader read_header(Bytes bytes) { return Tiff(bytes).header(); }
Array decode(Bytes bytes, const ImageHeader& header) { return Tiff(bytes).decode(header); }

std::optional<Array> read_labels(Bytes bytes, const ImageHeader& header) {
  return Tiff(bytes).labels(header);
}

const ImageCodec kCodec{
    .name = "TIFF",
    .extensions = {"tif", "tiff"},
    .recognizes = recognizes,
    .read_header = read_header,
    .decode = decode,
    .read_labels = read_labels,
};
const ImageCodecRegistration kRegistration(kCodec);

}  // namespace
}  // namespace feedline
