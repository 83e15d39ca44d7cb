#include "codecs/image/exif.h"

#include <cstring>
#include <utility>

namespace feedline {

int exif_orientation(Bytes exif) {
  using namespace std::string_view_literals;
  constexpr uint32_t kOrientationTag = 0x0112;
  constexpr uint32_t kLongType = 4;
  constexpr size_t kEntryBytes = 12;

  if (starts_with(exif, "Exif\0\0"sv)) exif = exif.subspan(6);
  const bool big_endian = starts_with(exif, "MM");
  if (!big_endian && !starts_with(exif, "II")) return 1;
  const auto read = [&](size_t at, size_t count) {
    uint32_t value = 0;
    for (size_t i = 0; i < count && at + count <= exif.size(); ++i) {
      value = value << 8 | exif[at + (big_endian ? i : count - 1 - i)];
    }
    return value;
  };

  const size_t directory = read(4, 4);
  for (size_t i = 0, count = read(directory, 2); i < count; ++i) {
    const size_t entry = directory + 2 + i * kEntryBytes;
    if (read(entry, 2) != kOrientationTag) continue;
    const uint32_t value = read(entry + 8, read(entry + 2, 2) == kLongType ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

Size upright_size(Size stored, int orientation) {
  return orientation >= 5 ? Size{stored.width, stored.height} : stored;
}

Array upright_pixels(const Array& stored, int orientation) {
  if (orientation == 1) return stored;
  // Orientations 5 to 8 are 1 to 4 after a transposition.
  const bool transposes = orientation >= 5;
  const int flips = (orientation - 1) % 4;
  Shape shape = stored.shape();
  const int64_t pixel_bytes = stored.byte_size() / (shape[0] * shape[1]);
  int64_t y_step = shape[1] * pixel_bytes;
  int64_t x_step = pixel_bytes;
  if (transposes) {
    std::swap(shape[0], shape[1]);
    std::swap(y_step, x_step);
  }
  Array upright(stored.dtype(), shape);
  const auto* in = static_cast<const uint8_t*>(stored.data());
  auto* out = static_cast<uint8_t*>(upright.data());
  for (int64_t y = 0; y < shape[0]; ++y) {
    const uint8_t* row = in + (flips >= 2 ? shape[0] - 1 - y : y) * y_step;
    for (int64_t x = 0; x < shape[1]; ++x, out += pixel_bytes) {
      std::memcpy(out, row + (flips == 1 || flips == 2 ? shape[1] - 1 - x : x) * x_step,
                  pixel_bytes);
    }
  }
  return upright;
}

}  // namespace feedline
