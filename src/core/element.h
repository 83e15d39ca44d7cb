#pragma once

#include <cstdint>

#include "feedline/array.h"

// Element-by-element access to arrays of any type. It is too slow for hot loops.

namespace feedline {

bool is_float(DType dtype);

inline bool has_known_white(DType dtype) {
  return is_float(dtype) || dtype == DType::kUint8 || dtype == DType::kUint16;
}
/// Returns the value that stands for white: 255, 65535 or 1.
double white_level(DType dtype);

double load_element(const void* data, DType dtype, int64_t index);

/// Stores `value`, rounded to the nearest value of the type, halves to even. Integers saturate.
void store_element(void* data, DType dtype, int64_t index, double value);

/// Converts an array to another type. Fractions are truncated, as in NumPy, and integers saturate.
Array cast(const Array& array, DType dtype);

}  // namespace feedline
