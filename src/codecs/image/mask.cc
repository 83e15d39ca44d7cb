#include "codecs/image/mask.h"

#include <algorithm>
#include <limits>

#include "core/fail.h"

namespace feedline {
namespace {

// Painting tools save a mask as one colour, which is transparent outside the object.
template <typename T>
bool only_alpha_varies(const T* pixels, int64_t channels, int64_t count) {
  const int64_t alpha = channels - 1;
  constexpr T kMost = std::numeric_limits<T>::max();
  // Another gray level is a class, whose transparent pixels are void.
  const bool is_gray =
      std::all_of(pixels, pixels + alpha, [&](T value) { return value == *pixels; });
  if (is_gray && *pixels != 0 && *pixels != kMost) return false;
  bool varies = false;
  for (const T* pixel = pixels; pixel < pixels + count * channels; pixel += channels) {
    if (!std::equal(pixels, pixels + alpha, pixel)) return false;
    varies |= pixel[alpha] != pixels[alpha];
  }
  return varies || pixels[alpha] == 0;
}

// Many tools save a gray mask as RGB, and WebP has nothing else.
template <typename T>
Array gray_levels(const Array& image, Size size) {
  const int64_t channels = image.shape()[2];
  if (channels == 1) return {image.dtype(), {size.height, size.width}, image.memory()};
  Array mask(image.dtype(), {size.height, size.width});
  const T* pixel = image.data<T>();
  if (channels % 2 == 0 && only_alpha_varies(pixel, channels, size.area())) {
    for (int64_t i = 0; i < size.area(); ++i) mask.data<T>()[i] = pixel[(i + 1) * channels - 1];
    return mask;
  }
  for (int64_t i = 0; i < size.area(); ++i, pixel += channels) {
    if (channels >= 3 && (pixel[0] != pixel[1] || pixel[0] != pixel[2])) {
      fail<DataError>(
          "it has the colour ({}, {}, {}) and no palette, so its labels are unknown; "
          "DecodeImage(field=\"mask\") gives the colours",
          pixel[0], pixel[1], pixel[2]);
    }
    mask.data<T>()[i] = pixel[0];
  }
  return mask;
}

}  // namespace

Array decode_mask(Bytes bytes, const ImageHeader& header) {
  if (const auto read_labels = header.codec->read_labels) {
    if (std::optional<Array> labels = read_labels(bytes, header)) return std::move(*labels);
  }
  const Array image = decode_image(bytes, header, header.channels, header.dtype);
  return header.dtype == DType::kUint8 ? gray_levels<uint8_t>(image, header.size)
                                       : gray_levels<uint16_t>(image, header.size);
}

Array make_mask(Size size, Bytes labels) {
  Array mask(DType::kUint8, {size.height, size.width});
  std::ranges::copy(labels, mask.data<uint8_t>());
  return mask;
}

}  // namespace feedline
