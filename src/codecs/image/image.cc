#include "codecs/image/image.h"

#include <algorithm>
#include <limits>

#include "core/fail.h"

namespace feedline {
namespace {

CodecRegistry<ImageCodec>& registry() {
  // Never destroyed, since a worker thread may outlive the program's statics.
  static auto* const kRegistry = new CodecRegistry<ImageCodec>();
  return *kRegistry;
}

[[noreturn]] void refuse_unknown_format(Bytes bytes) {
  if (bytes.empty()) throw DataError("the file is empty");
  if (starts_with(bytes, "ftyp", 4)) {
    throw DataError("HEIC and video files are not supported; convert it to JPEG or PNG");
  }
  std::string start;
  for (const uint8_t byte : bytes.first(std::min<size_t>(bytes.size(), 16))) {
    const bool printable = byte >= ' ' && byte <= '~';
    start += printable ? std::string(1, static_cast<char>(byte)) : fmt::format("\\x{:02x}", byte);
  }
  fail<DataError>("the file is not {}; it starts with \"{}\"", registry().names(), start);
}

template <typename T>
T luma(const T* rgb) {
  return static_cast<T>((rgb[0] * 19595U + rgb[1] * 38470U + rgb[2] * 7471U + 0x8000U) >> 16);
}

template <typename T>
void convert(const T* in, int in_channels, T* out, int out_channels, int64_t count) {
  const bool colored = in_channels >= 3;
  for (int64_t i = 0; i < count; ++i, in += in_channels, out += out_channels) {
    if (out_channels >= 3) {
      for (int c = 0; c < 3; ++c) out[c] = in[colored ? c : 0];
    } else {
      out[0] = colored ? luma(in) : in[0];
    }
    if (out_channels % 2 == 0) {
      out[out_channels - 1] =
          in_channels % 2 == 0 ? in[in_channels - 1] : std::numeric_limits<T>::max();
    }
  }
}

Array with_depth(Array image, DType dtype) {
  if (image.dtype() == dtype) return image;
  Array result(dtype, image.shape());
  if (dtype == DType::kUint8) {
    // The high byte, as Pillow takes for 16-bit colour.
    std::ranges::transform(std::span(image.data<uint16_t>(), image.size()), result.data<uint8_t>(),
                           [](uint16_t value) { return value >> 8; });
  } else {
    std::ranges::transform(image.bytes(), result.data<uint16_t>(),
                           [](uint8_t value) { return value * 257; });
  }
  return result;
}

template <typename T>
void divide_by_alpha(Array& image) {
  constexpr uint32_t kOpaque = std::numeric_limits<T>::max();
  const int64_t colors = image.shape()[2] - 1;
  T* const end = image.data<T>() + image.size();
  for (T* pixel = image.data<T>(); pixel != end; pixel += colors + 1) {
    const uint32_t alpha = pixel[colors];
    for (int64_t c = 0; c < colors; ++c) {
      pixel[c] = alpha == 0 ? 0 : std::min(pixel[c] * kOpaque / alpha, kOpaque);
    }
  }
}

// For 8-bit results, Pillow drops the low bytes before it divides.
Array with_straight_alpha(Array image, DType wanted) {
  if (wanted == DType::kUint8) image = with_depth(std::move(image), wanted);
  if (image.dtype() == DType::kUint8) {
    divide_by_alpha<uint8_t>(image);
  } else {
    divide_by_alpha<uint16_t>(image);
  }
  return image;
}

}  // namespace

ImageCodecRegistration::ImageCodecRegistration(const ImageCodec& codec) { registry().add(codec); }

const CodecRegistry<ImageCodec>& image_codecs() { return registry(); }

const ImageCodec* find_image_codec(Bytes bytes) {
  for (const ImageCodec* codec : registry().codecs()) {
    if (codec->recognizes(bytes)) return codec;
  }
  return nullptr;
}

ImageHeader read_image_header(Bytes bytes) {
  const ImageCodec* codec = find_image_codec(bytes);
  if (codec == nullptr) refuse_unknown_format(bytes);
  ImageHeader header = codec->read_header(bytes);
  header.codec = codec;
  return header;
}

Array decode_image(Bytes bytes, const ImageHeader& header, int channels, DType dtype) {
  Array stored = header.codec->decode(bytes, header);
  if (header.premultiplied) stored = with_straight_alpha(std::move(stored), dtype);
  stored = with_depth(std::move(stored), dtype);
  const auto stored_channels = static_cast<int>(stored.shape()[2]);
  if (stored_channels == channels) return stored;
  Array image = make_image(header.size, channels, dtype);
  const int64_t count = header.size.area();
  if (dtype == DType::kUint8) {
    convert(stored.data<uint8_t>(), stored_channels, image.data<uint8_t>(), channels, count);
  } else {
    convert(stored.data<uint16_t>(), stored_channels, image.data<uint16_t>(), channels, count);
  }
  return image;
}

void convert_channels(const uint8_t* in, int in_channels, uint8_t* out, int out_channels,
                      int64_t count) {
  convert(in, in_channels, out, out_channels, count);
}

bool starts_with(Bytes bytes, std::string_view prefix, size_t offset) {
  return bytes.size() >= offset + prefix.size() &&
         std::equal(prefix.begin(), prefix.end(), reinterpret_cast<const char*>(&bytes[offset]));
}

Size checked_size(int64_t height, int64_t width) {
  if (height < 1 || width < 1 || height > kMaxSide || width > kMaxSide) {
    fail<DataError>("the header claims a height of {} and a width of {}", height, width);
  }
  return {static_cast<int>(height), static_cast<int>(width)};
}

Array make_image(Size size, int channels, DType dtype) {
  return {dtype, {size.height, size.width, channels}};
}

}  // namespace feedline
