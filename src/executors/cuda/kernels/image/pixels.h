#pragma once

#include <type_traits>

#include "executors/cuda/kernels/image/element.h"
#include "plan/arithmetic.h"

// How kernels read and write images. Kernels that compute are templates on a Number: int for uint8
// images, and double for all others, where they follow the reference operation for operation.

namespace feedline::cuda::image {

/// The most values that an image may have, so that an int can index them.
inline constexpr int64_t kMaxValues = int64_t{1} << 30;

template <typename Number>
inline constexpr bool kOnBytes = std::is_same_v<Number, int>;

struct Point {
  int y;
  int x;
};

/// Strides in elements. They may have any sign, so they express layouts, flips and transposes.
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

/// An output image. The last kernel writes the result directly, so flips, the value table and the
/// layout need no pass of their own.
struct Sink {
  void* data;
  Steps steps;
  Element element;
  /// If this is not null, kernels put bytes, and entry `c * table_step + byte` of it is stored.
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
