#pragma once

#include <type_traits>

#include "executors/cuda/kernels/image/element.h"
#include "plan/arithmetic.h"

// How kernels read and write images. Those that compute are templates on a Number: int for uint8
// images, and double for all others, where they follow the reference operation for operation.

namespace feedline::cuda::image {

/// No image has more values, so an int can index them.
inline constexpr int64_t kMaxValues = int64_t{1} << 30;

template <typename Number>
inline constexpr bool kOnBytes = std::is_same_v<Number, int>;

struct Point {
  int y;
  int x;
};

/// In elements, and of any sign, so that they express layouts, flips and transposes.
struct Steps {
  int plane;
  int row;
  int column;

  constexpr int index(int c, int y, int x) const { return c * plane + y * row + x * column; }
};

struct Source {
  const void* data;
  Steps steps;
  Element element;
  Size size;

  FL_GPU uint64_t bits(int index) const { return load_bits(data, element.bytes, index); }

  template <typename Number>
  FL_GPU Number get(int index) const {
    if constexpr (kOnBytes<Number>) {
      return static_cast<const uint8_t*>(data)[index];
    } else {
      return element.value(bits(index));
    }
  }
  template <typename Number>
  FL_GPU Number get(int c, int y, int x) const {
    return get<Number>(steps.index(c, y, x));
  }
};

/// Whatever kernel comes last writes the result, so its flips, table and layout take no pass.
struct Sink {
  void* data;
  Steps steps;
  Element element;
  /// If not null, what is put is a byte, and what is stored is entry c * table_step + byte.
  const void* table;
  int table_step;

  FL_GPU void put_bits(int c, int y, int x, uint64_t bits) const {
    if (table != nullptr) {
      bits = load_bits(table, element.bytes, c * table_step + static_cast<int>(bits));
    }
    store_bits(data, element.bytes, steps.index(c, y, x), bits);
  }
  FL_GPU void put(int c, int y, int x, int value) const { put_bits(c, y, x, to_byte(value)); }
  FL_GPU void put(int c, int y, int x, double value) const {
    store_bits(data, element.bytes, steps.index(c, y, x), element.nearest(value));
  }
};

}  // namespace feedline::cuda::image
