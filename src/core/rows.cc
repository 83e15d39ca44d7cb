#include "core/rows.h"

#include <algorithm>

namespace feedline {
namespace {

Shape with_rows(Shape shape, int64_t count) {
  shape[0] = count;
  return shape;
}

size_t row_bytes(const Array& array) {
  return Array(array.dtype(), with_rows(array.shape(), 1), nullptr).byte_size();
}

}  // namespace

Array slice_rows(const Array& array, int64_t first, int64_t count) {
  return {array.dtype(),
          with_rows(array.shape(), count),
          {array.memory(), array.data<char>() + first * row_bytes(array)}};
}

Array take_rows(const Array& array, std::span<const int64_t> rows) {
  Array taken(array.dtype(), with_rows(array.shape(), std::ssize(rows)));
  const size_t bytes = row_bytes(array);
  char* out = taken.data<char>();
  for (const int64_t row : rows) out = std::copy_n(array.data<char>() + row * bytes, bytes, out);
  return taken;
}

}  // namespace feedline
