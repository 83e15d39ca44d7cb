#pragma once

// The headers in this folder are freestanding C11 that is also C++: no library, no allocation, no
// floating point. A back end for another device includes them, and may first define this to add
// its own qualifiers.
#ifndef FL_JPEG_FUNCTION
#define FL_JPEG_FUNCTION static inline
#endif

#include <stdbool.h>
#include <stdint.h>

FL_JPEG_FUNCTION int32_t fl_jpeg_clamp(int32_t value, int32_t low, int32_t high) {
  if (value < low) return low;
  return value > high ? high : value;
}

FL_JPEG_FUNCTION uint32_t fl_jpeg_divide_up(uint32_t value, uint32_t divisor) {
  return (value + divisor - 1) / divisor;
}

/// Returns where the `k`th coefficient of the stream belongs, as row * 8 + column.
FL_JPEG_FUNCTION uint32_t fl_jpeg_unzigzag(uint32_t k) {
  static const uint8_t places[64] = {
      0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,  12, 19, 26, 33, 40, 48,
      41, 34, 27, 20, 13, 6,  7,  14, 21, 28, 35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23,
      30, 37, 44, 51, 58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63};
  return places[k];
}
