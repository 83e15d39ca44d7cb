#pragma once

#include "executors/cuda/host/recipe.h"
#include "executors/cuda/kernels/image/tiles.h"
#include "feedline/sample.h"

namespace feedline::cuda::image {

/// An image in a recipe's buffer. Its windows, flips and transposes are the same memory.
struct Image {
  /// Its first pixel.
  Buffer start;
  Steps steps;
  ImageType type;

  static Image dense(Buffer start, const ImageType& type, Layout layout);
  static Image scratch(Recipe& recipe, const ImageType& type);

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
  /// As in Sink.
  std::optional<Buffer> table = std::nullopt;
  int table_step = 0;

  Sink sink(const Addresses& at) const {
    return {at(image.start), image.steps, image.element(), address_or_null(at, table), table_step};
  }
};

/// Sends an element of the type for each channel.
Buffer send_fill(Recipe& recipe, const Fill& fill, const ImageType& type);

/// Calls `add_pass` with the kernel that suits `in`.
template <typename OnBytes, typename OnNumbers, typename AddPass>
void with_kernel(const Image& in, AddPass add_pass) {
  in.has_bytes() ? add_pass(OnBytes{}) : add_pass(OnNumbers{});
}

}  // namespace feedline::cuda::image
