#include "executors/pim/host/lowering/planes.h"

#include <cstring>

#include "backends/cpu/image/row_kernels.h"
#include "executors/pim/host/lowering/steps.h"

namespace feedline::pim {
namespace {

template <size_t kValueBytes>
void merge_row(const uint8_t* planes, int64_t plane_bytes, int channels, uint8_t* out, int width) {
  for (int64_t x = 0; x < width; ++x) {
    for (int c = 0; c < channels; ++c, out += kValueBytes) {
      std::memcpy(out, planes + c * plane_bytes + x * kValueBytes, kValueBytes);
    }
  }
}

}  // namespace

void write_planes(const Array& pixels, const ImageType& type, Layout layout, Rect window,
                  std::span<uint8_t> planes) {
  const auto [height, width] = window.size();
  const int64_t pitch = row_pitch(width);
  const cpu::Strip out{planes.data(), pitch, pitch * height, height};
  const int64_t corner = int64_t{window.y.begin} * type.size.width + window.x.begin;
  if (layout == Layout::kHWC) {
    cpu::row_kernels().split(pixels.data<uint8_t>() + corner * type.channels,
                             int64_t{type.size.width} * type.channels, out, type.channels, width);
    return;
  }
  for (int c = 0; c < type.channels; ++c) {
    const uint8_t* row = pixels.data<uint8_t>() + c * type.size.area() + corner;
    for (int y = 0; y < height; ++y) {
      std::memcpy(out.row(c, y), row + int64_t{y} * type.size.width, width);
    }
  }
}

void read_planes(std::span<const uint8_t> planes, const ImageType& type, Layout layout,
                 const Array& out) {
  const auto [height, width] = type.size;
  const auto value_bytes = static_cast<int64_t>(dtype_size(type.dtype));
  const int64_t row_bytes = width * value_bytes;
  const int64_t pitch = row_pitch(row_bytes);
  auto* to = out.data<uint8_t>();
  if (layout == Layout::kCHW || type.channels == 1) {
    for (int64_t row = 0; row < int64_t{height} * type.channels; ++row) {
      std::memcpy(to + row * row_bytes, &planes[row * pitch], row_bytes);
    }
    return;
  }
  auto merge = cpu::row_kernels().merge;
  if (value_bytes > 1) merge = value_bytes == 2 ? merge_row<2> : merge_row<4>;
  for (int64_t y = 0; y < height; ++y) {
    merge(&planes[y * pitch], pitch * height, type.channels, to + y * row_bytes * type.channels,
          width);
  }
}

}  // namespace feedline::pim
