#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "feedline/export.h"

namespace feedline {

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

/// NumPy's name for the type, such as "float32".
FEEDLINE_API std::string_view dtype_name(DType dtype);
FEEDLINE_API size_t dtype_size(DType dtype);

using Shape = std::vector<int64_t>;

/// A dense row-major array. Copies share its memory, which lasts as long as any of them.
class FEEDLINE_API Array {
 public:
  Array() = default;
  /// Allocates, and leaves the elements unset.
  Array(DType dtype, Shape shape);
  /// Uses `memory`, which must be large enough.
  Array(DType dtype, Shape shape, std::shared_ptr<void> memory);

  static Array scalar(int64_t value);
  /// A one-dimensional uint8 copy of `bytes`.
  static Array from_bytes(std::string_view bytes);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  /// The number of elements.
  int64_t size() const;
  size_t byte_size() const { return static_cast<size_t>(size()) * dtype_size(dtype_); }

  template <typename T = void>
  T* data() const {
    return static_cast<T*>(memory_.get());
  }
  std::span<const uint8_t> bytes() const { return {data<uint8_t>(), byte_size()}; }
  const std::shared_ptr<void>& memory() const { return memory_; }

  /// A copy with memory of its own.
  Array clone() const;

 private:
  DType dtype_ = DType::kUint8;
  Shape shape_;
  std::shared_ptr<void> memory_;
};

}  // namespace feedline
