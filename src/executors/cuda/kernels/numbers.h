#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "executors/cuda/kernels/kernel.h"
#include "feedline/array.h"

// The conversions of core/element.h, for kernels.

namespace feedline::cuda {

/// A 16-bit float with `kFraction` bits of fraction.
template <int kFraction>
struct Half {
  static constexpr int kBias = (1 << (14 - kFraction)) - 1;
  static constexpr int kInfinity = 0x7FFF >> kFraction << kFraction;

  static FL_GPU uint16_t nearest(double value) {
    constexpr uint64_t kOne = uint64_t{1} << 52;
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    const auto sign = static_cast<int>(bits >> 48 & 0x8000);
    if (std::isnan(value)) return sign | 0x7FFF;
    const int given = static_cast<int>(bits >> 52 & 0x7FF) - 1023;
    const int exponent = given > 1 - kBias ? given : 1 - kBias;
    const int shift = 52 - kFraction + exponent - given;
    if (shift > 54) return sign;
    const uint64_t digits = (bits & (kOne - 1)) | kOne;
    const uint64_t steps =
        (digits + (uint64_t{1} << (shift - 1)) - 1 + (digits >> shift & 1)) >> shift;
    const int magnitude = ((exponent + kBias - 1) << kFraction) + static_cast<int>(steps);
    return sign | (magnitude < kInfinity ? magnitude : kInfinity);
  }

  static FL_GPU float value(uint16_t bits) {
    const int magnitude = bits & 0x7FFF;
    const int exponent = std::max(magnitude >> kFraction, 1);
    float value = ldexpf(static_cast<float>(magnitude - ((exponent - 1) << kFraction)),
                         exponent - kBias - kFraction);
    if (magnitude >= kInfinity) value = magnitude == kInfinity ? INFINITY : NAN;
    return (bits & 0x8000) != 0 ? -value : value;
  }
};

using Float16 = Half<10>;
using Bfloat16 = Half<7>;

/// Loads an element of any floating-point type.
FL_GPU double load_float(const void* data, DType dtype, int64_t index) {
  if (dtype == DType::kFloat32) return static_cast<const float*>(data)[index];
  if (dtype == DType::kFloat64) return static_cast<const double*>(data)[index];
  const uint16_t bits = static_cast<const uint16_t*>(data)[index];
  return dtype == DType::kFloat16 ? Float16::value(bits) : Bfloat16::value(bits);
}

FL_GPU void store_float(void* data, DType dtype, int64_t index, double value) {
  if (dtype == DType::kFloat32) {
    static_cast<float*>(data)[index] = static_cast<float>(value);
  } else if (dtype == DType::kFloat64) {
    static_cast<double*>(data)[index] = value;
  } else {
    static_cast<uint16_t*>(data)[index] =
        dtype == DType::kFloat16 ? Float16::nearest(value) : Bfloat16::nearest(value);
  }
}

/// Loads the bits of an element of 1, 2, 4 or 8 bytes, of any type.
FL_GPU uint64_t load_bits(const void* data, int bytes, int64_t index) {
  if (bytes == 1) return static_cast<const uint8_t*>(data)[index];
  if (bytes == 2) return static_cast<const uint16_t*>(data)[index];
  if (bytes == 4) return static_cast<const uint32_t*>(data)[index];
  return static_cast<const uint64_t*>(data)[index];
}

FL_GPU void store_bits(void* data, int bytes, int64_t index, uint64_t bits) {
  if (bytes == 1) {
    static_cast<uint8_t*>(data)[index] = static_cast<uint8_t>(bits);
  } else if (bytes == 2) {
    static_cast<uint16_t*>(data)[index] = static_cast<uint16_t>(bits);
  } else if (bytes == 4) {
    static_cast<uint32_t*>(data)[index] = static_cast<uint32_t>(bits);
  } else {
    static_cast<uint64_t*>(data)[index] = bits;
  }
}

}  // namespace feedline::cuda
