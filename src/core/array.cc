#include "feedline/array.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <utility>

#include "core/memory.h"

namespace feedline {
namespace {

struct Traits {
  std::string_view name;
  size_t size;
};

// The entries are in the order of DType.
constexpr std::array<Traits, 13> kTraits{{{"bool", 1},
                                          {"uint8", 1},
                                          {"uint16", 2},
                                          {"uint32", 4},
                                          {"uint64", 8},
                                          {"int8", 1},
                                          {"int16", 2},
                                          {"int32", 4},
                                          {"int64", 8},
                                          {"float16", 2},
                                          {"bfloat16", 2},
                                          {"float32", 4},
                                          {"float64", 8}}};

}  // namespace

std::string_view dtype_name(DType dtype) { return kTraits[static_cast<size_t>(dtype)].name; }
size_t dtype_size(DType dtype) { return kTraits[static_cast<size_t>(dtype)].size; }

Array::Array(DType dtype, Shape shape)
    : dtype_(dtype), shape_(std::move(shape)), memory_(allocate(byte_size())) {}

Array::Array(DType dtype, Shape shape, std::shared_ptr<void> memory)
    : dtype_(dtype), shape_(std::move(shape)), memory_(std::move(memory)) {}

Array Array::scalar(int64_t value) { return {DType::kInt64, {}, std::make_shared<int64_t>(value)}; }

Array Array::from_bytes(std::string_view bytes) {
  Array array(DType::kUint8, {static_cast<int64_t>(bytes.size())});
  std::ranges::copy(bytes, array.data<char>());
  return array;
}

int64_t Array::size() const {
  return std::accumulate(shape_.begin(), shape_.end(), int64_t{1}, std::multiplies<>());
}

Array Array::clone() const {
  if (!memory_) return *this;
  Array copy(dtype_, shape_);
  std::ranges::copy(bytes(), copy.data<uint8_t>());
  return copy;
}

}  // namespace feedline
