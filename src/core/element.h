#pragma once

#include <cstdint>

#include "feedline/array.h"

// Scalar access to arrays of any type, for code that is not in a hurry.

namespace feedline {

bool is_float(DType dtype);

inline bool has_known_white(DType dtype) {
  return is_float(dtype) || dtype == DType::kUint8 || dtype == DType::kUint16;
}
/// The value that stands for white: 255, 65535 or 1.
double white_level(DType dtype);

double load_element(const void* data, DType dtype, int64_t index);

/// Rounds to the nearest value of the type, halves to even. Integers saturate.
void store_element(void* data, DType dtype, int64_t index, double value);

/// The same numbers in another type. Fractions are cut off, as in NumPy, and integers saturate.
Array cast(const Array& array, DType dtype);

}  // namespace feedline
