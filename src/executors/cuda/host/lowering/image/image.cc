#include "executors/cuda/host/lowering/image/image.h"

#include "core/element.h"

namespace feedline::cuda::image {

Image Image::dense(Buffer start, const ImageType& type, Layout layout) {
  const auto [height, width] = type.size;
  if (layout == Layout::kCHW) return {start, {height * width, width, 1}, type};
  return {start, {1, width * type.channels, type.channels}, type};
}

Image Image::scratch(GpuProgram& program, const ImageType& type) {
  const size_t bytes = type.size.area() * type.channels * dtype_size(type.dtype);
  return dense(program.scratch(bytes), type, Layout::kCHW);
}

Image Image::window(Rect rect) const {
  const int64_t offset = int64_t{steps.index(0, rect.y.begin, rect.x.begin)} * element().bytes;
  return {start + offset, steps, {rect.size(), type.channels, type.dtype}};
}

Image Image::flipped(bool flip_y, bool flip_x) const {
  const auto [height, width] = type.size;
  Image turned = window(Rect::at(flip_y ? height - 1 : 0, flip_x ? width - 1 : 0, type.size));
  if (flip_y) turned.steps.row = -steps.row;
  if (flip_x) turned.steps.column = -steps.column;
  return turned;
}

Image Image::transposed() const {
  return {start, {steps.plane, steps.column, steps.row}, output_type(Transpose{}, type)};
}

Buffer send_fill(GpuProgram& program, const Fill& fill, const ImageType& type) {
  std::vector<uint8_t> bytes(type.channels * dtype_size(type.dtype));
  for (int c = 0; c < type.channels; ++c) {
    store_element(bytes.data(), type.dtype, c, fill_of(fill, c));
  }
  return program.input(std::move(bytes));
}

}  // namespace feedline::cuda::image
