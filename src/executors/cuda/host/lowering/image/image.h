#pragma once

#include "executors/cuda/host/gpu_program.h"
#include "executors/cuda/kernels/image/tiles.h"
#include "feedline/sample.h"

namespace feedline::cuda::image {

/// A view of an image in a program's buffer. Its windows, flips and transposes use the same memory.
struct Image {
  /// The position of the first pixel.
  Buffer start;
  Steps steps;
  ImageType type;

  static Image dense(Buffer start, const ImageType& type, Layout layout);
  static Image scratch(GpuProgram& program, const ImageType& type);

  Image window(Rect rect) const;
  Image flipped(bool flip_y, bool flip_x) const;
  Image transposed() const;

  bool has_bytes() const { return type.dtype == DType::kUint8; }
  Element element() const { return {type.dtype, static_cast<int>(dtype_size(type.dtype))}; }
  Tiles tiles() const { return {type.size, type.channels}; }
  Source source(const Addresses& at) const { return {at(start), steps, element(), type.size}; }
};

inline Addresses::Pointer address_or_null(const Addresses& at, std::optional<Buffer> buffer) {
  return buffer ? at(*buffer) : Addresses::Pointer{nullptr};
}

/// Where a pass writes.
struct Target {
  Image image;
  /// An optional table through which values are stored, as Sink describes.
  std::optional<Buffer> table = std::nullopt;
  int table_step = 0;

  Sink sink(const Addresses& at) const {
    return {at(image.start), image.steps, image.element(), address_or_null(at, table), table_step};
  }
};

/// Adds an input with the fill value of each channel, in the image's type.
Buffer send_fill(GpuProgram& program, const Fill& fill, const ImageType& type);

/// Calls `add_pass` with the kernel for bytes if `in` is uint8, and with the other one otherwise.
template <typename OnBytes, typename OnNumbers, typename AddPass>
void with_kernel(const Image& in, AddPass add_pass) {
  in.has_bytes() ? add_pass(OnBytes{}) : add_pass(OnNumbers{});
}

}  // namespace feedline::cuda::image
