#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "feedline/export.h"

namespace feedline {

/// The type of an array's elements.
enum class DType : uint8_t {
  kBool,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat16,
  kBfloat16,
  kFloat32,
  kFloat64,
};

/// Returns NumPy's name for the type, such as "float32".
FEEDLINE_API std::string_view dtype_name(DType dtype);
/// Returns the size of one element in bytes.
FEEDLINE_API size_t dtype_size(DType dtype);

/// The length of each axis of an array. A scalar has no axes.
using Shape = std::vector<int64_t>;

/// A dense row-major array. Copies refer to the same memory, which lasts as long as any of them.
class FEEDLINE_API Array {
 public:
  /// Makes an array that has no memory, and whose elements must not be read.
  Array() = default;
  /// Allocates an array, and leaves its elements uninitialized.
  Array(DType dtype, Shape shape);
  /// Makes an array over `memory`, which must be large enough. Nothing is copied.
  Array(DType dtype, Shape shape, std::shared_ptr<void> memory);

  /// Returns an int64 array with no axes that holds `value`.
  static Array scalar(int64_t value);
  /// Returns a one-dimensional uint8 copy of `bytes`.
  static Array from_bytes(std::string_view bytes);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  /// Returns the number of elements.
  int64_t size() const;
  /// Returns the size of all elements together, in bytes.
  size_t byte_size() const { return static_cast<size_t>(size()) * dtype_size(dtype_); }

  /// Returns a pointer to the first element. `T` is not checked against the dtype.
  template <typename T = void>
  T* data() const {
    return static_cast<T*>(memory_.get());
  }
  /// Returns a view of the elements as raw bytes.
  std::span<const uint8_t> bytes() const { return {data<uint8_t>(), byte_size()}; }
  /// Returns the owner of the memory. Holding it keeps the elements alive.
  const std::shared_ptr<void>& memory() const { return memory_; }

  /// Returns a deep copy, which has memory of its own.
  Array clone() const;

 private:
  DType dtype_ = DType::kUint8;
  Shape shape_;
  std::shared_ptr<void> memory_;
};

}  // namespace feedline
