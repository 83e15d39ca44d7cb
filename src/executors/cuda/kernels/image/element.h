#pragma once

#include "executors/cuda/kernels/numbers.h"

namespace feedline::cuda::image {

/// An element type. Its values are passed as bits at the low end of a word, and it rounds as
/// core/element.h does.
struct Element {
  DType dtype;
  int bytes;

  constexpr bool is_float() const { return dtype >= DType::kFloat16; }
  constexpr bool is_signed() const { return dtype >= DType::kInt8; }

  // The next three are for integer types only.
  constexpr uint64_t largest() const {
    return dtype == DType::kBool ? 1 : ~uint64_t{0} >> (64 - 8 * bytes + (is_signed() ? 1 : 0));
  }
  constexpr int64_t lowest() const { return is_signed() ? static_cast<int64_t>(~largest()) : 0; }
  constexpr int64_t with_sign(uint64_t bits) const {
    return static_cast<int64_t>(bits << (64 - 8 * bytes)) >> (64 - 8 * bytes);
  }

  FL_GPU double value(uint64_t bits) const {
    if (!is_signed()) return static_cast<double>(bits);
    if (!is_float()) return static_cast<double>(with_sign(bits));
    if (dtype == DType::kFloat64) return reread<double>(bits);
    if (dtype == DType::kFloat32) return reread<float>(static_cast<uint32_t>(bits));
    return dtype == DType::kFloat16 ? Float16::value(bits) : Bfloat16::value(bits);
  }

  FL_GPU uint64_t nearest(double number) const {
    if (dtype == DType::kFloat64) return reread<uint64_t>(number);
    if (dtype == DType::kFloat32) return reread<uint32_t>(static_cast<float>(number));
    if (dtype == DType::kFloat16) return Float16::nearest(number);
    if (dtype == DType::kBfloat16) return Bfloat16::nearest(number);
    if (number >= static_cast<double>(largest())) return largest();
    if (!(number > static_cast<double>(lowest()))) return lowest();
    const double whole = nearbyint(number);
    return whole < 0 ? static_cast<int64_t>(whole) : static_cast<uint64_t>(whole);
  }

  FL_GPU double rounded(double number) const { return value(nearest(number)); }

 private:
  template <typename To, typename From>
  static FL_GPU To reread(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
  }
};

}  // namespace feedline::cuda::image
