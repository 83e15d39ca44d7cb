#pragma once

#include <cstring>

#include "codecs/image/image.h"
#include "core/element.h"
#include "feedline/sample.h"
#include "plan/primitives.h"

// The reference's primitives, and the helpers that they are written with. An image here is an HWC
// array.

namespace feedline::reference {

Array run(const Copy& copy, const Array& in);
Array run(const Transpose& transpose, const Array& in);
Array run(const Resample& resample, const Array& in);
Array run(const Warp& warp, const Array& in);
Array run(const Blur& blur, const Array& in);
Array run(const Morphology& morphology, const Array& in);
Array run(const Lookup& lookup, const Array& in);
Array run(Levels levels, const Array& in);
Array run(const Blend& blend, const Array& in);
Array run(const Hue& hue, const Array& in);
Array run(const Gray& gray, const Array& in);
Array run(const PickChannels& pick, const Array& in);
Array run(const Erase& erase, const Array& in);
Array run(const Convert& convert, const Array& in);
Array run(const Normalize& normalize, const Array& in);

/// Returns the base that sharpening blends with: a 3x3 mean in which the centre counts five times.
/// The edge pixels are unchanged.
Array smooth(const Array& in);

inline ImageType type_of(const Array& image) {
  const Shape& shape = image.shape();
  return {{static_cast<int>(shape[0]), static_cast<int>(shape[1])},
          static_cast<int>(shape[2]),
          image.dtype()};
}

inline int64_t index_of(const ImageType& type, int64_t y, int64_t x, int64_t c,
                        Layout layout = Layout::kHWC) {
  if (layout == Layout::kCHW) return (c * type.size.height + y) * type.size.width + x;
  return (y * type.size.width + x) * type.channels + c;
}

inline double value_at(const Array& image, int y, int x, int c) {
  return load_element(image.data(), image.dtype(), index_of(type_of(image), y, x, c));
}

template <typename Visitor>
void for_each_value(const ImageType& type, Visitor visit) {
  for (int y = 0; y < type.size.height; ++y) {
    for (int x = 0; x < type.size.width; ++x) {
      for (int c = 0; c < type.channels; ++c) visit(y, x, c);
    }
  }
}

/// Returns the image whose values are `value(y, x, c)`, rounded to its type.
template <typename Function>
Array generate(const ImageType& type, Function value) {
  Array out = make_image(type.size, type.channels, type.dtype);
  for_each_value(type, [&](int y, int x, int c) {
    store_element(out.data(), type.dtype, index_of(type, y, x, c), value(y, x, c));
  });
  return out;
}

inline void move_value(const Array& in, int64_t from, const Array& out, int64_t to, size_t bytes) {
  std::memcpy(out.data<char>() + to * bytes, in.data<char>() + from * bytes, bytes);
}

/// Returns an image whose pixel (y, x) is the input's at `source(y, x)`, or the fill if that is
/// negative.
template <typename Source>
Array gather(const Array& in, Size size, Source source, const Fill& fill = {}) {
  const ImageType from = type_of(in);
  const ImageType to{size, from.channels, from.dtype};
  const size_t bytes = dtype_size(from.dtype);
  Array out = make_image(size, to.channels, to.dtype);
  for_each_value(to, [&](int y, int x, int c) {
    const auto [in_y, in_x] = source(y, x);
    if (in_y < 0 || in_x < 0) {
      store_element(out.data(), to.dtype, index_of(to, y, x, c), fill_of(fill, c));
    } else {
      move_value(in, index_of(from, in_y, in_x, c), out, index_of(to, y, x, c), bytes);
    }
  });
  return out;
}

}  // namespace feedline::reference
