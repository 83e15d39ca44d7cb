#include "core/element.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "core/portable_math.h"

namespace feedline {
namespace {

/// A 16-bit float with `kFraction` bits of fraction. Not every supported compiler has these types.
template <int kFraction>
struct Half {
  static constexpr int kBias = (1 << (14 - kFraction)) - 1;
  static constexpr int kInfinity = 0x7FFF >> kFraction << kFraction;
  static constexpr int kSign = 0x8000;

  explicit Half(double value) : bits(std::signbit(value) ? kSign : 0) {
    if (!std::isfinite(value)) {
      bits |= std::isnan(value) ? 0x7FFF : kInfinity;
    } else if (value != 0) {
      // A fraction that rounds up to 2 carries into the exponent, as it should.
      const int exponent = std::max(std::ilogb(value), 1 - kBias);
      const auto steps = portable::round_even(std::ldexp(std::abs(value), kFraction - exponent));
      bits |= std::min(((exponent + kBias - 1) << kFraction) + static_cast<int>(steps), kInfinity);
    }
  }

  explicit operator double() const {
    const int magnitude = bits & ~kSign;
    const int exponent = std::max(magnitude >> kFraction, 1);
    double value =
        std::ldexp(magnitude - ((exponent - 1) << kFraction), exponent - kBias - kFraction);
    if (magnitude >= kInfinity) value = magnitude == kInfinity ? INFINITY : NAN;
    return (bits & kSign) != 0 ? -value : value;
  }

  uint16_t bits;
};

template <typename Visitor>
auto with_type(DType dtype, Visitor visit) {
  switch (dtype) {
    case DType::kBool:
      return visit(std::type_identity<bool>());
    case DType::kUint8:
      return visit(std::type_identity<uint8_t>());
    case DType::kUint16:
      return visit(std::type_identity<uint16_t>());
    case DType::kUint32:
      return visit(std::type_identity<uint32_t>());
    case DType::kUint64:
      return visit(std::type_identity<uint64_t>());
    case DType::kInt8:
      return visit(std::type_identity<int8_t>());
    case DType::kInt16:
      return visit(std::type_identity<int16_t>());
    case DType::kInt32:
      return visit(std::type_identity<int32_t>());
    case DType::kInt64:
      return visit(std::type_identity<int64_t>());
    case DType::kFloat16:
      return visit(std::type_identity<Half<10>>());
    case DType::kBfloat16:
      return visit(std::type_identity<Half<7>>());
    case DType::kFloat32:
      return visit(std::type_identity<float>());
    case DType::kFloat64:
      break;
  }
  return visit(std::type_identity<double>());
}

template <typename T>
T nearest(double value) {
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (value >= static_cast<double>(Limits::max())) return Limits::max();
    if (value > static_cast<double>(Limits::min())) return static_cast<T>(std::nearbyint(value));
    return Limits::min();
  } else {
    return static_cast<T>(value);
  }
}

__int128_t load_integer(const Array& array, int64_t index) {
  return with_type(array.dtype(), [&]<typename T>(std::type_identity<T>) -> __int128_t {
    if constexpr (std::is_integral_v<T>) return array.data<T>()[index];
    return 0;
  });
}

void store_integer(const Array& array, int64_t index, __int128_t value) {
  with_type(array.dtype(), [&]<typename T>(std::type_identity<T>) {
    if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      array.data<T>()[index] =
          static_cast<T>(std::clamp<__int128_t>(value, Limits::min(), Limits::max()));
    }
  });
}

}  // namespace

bool is_float(DType dtype) { return dtype >= DType::kFloat16; }

double white_level(DType dtype) {
  if (dtype == DType::kUint8) return 255;
  return dtype == DType::kUint16 ? 65535 : 1;
}

double load_element(const void* data, DType dtype, int64_t index) {
  return with_type(dtype, [&]<typename T>(std::type_identity<T>) {
    return static_cast<double>(static_cast<const T*>(data)[index]);
  });
}

void store_element(void* data, DType dtype, int64_t index, double value) {
  with_type(dtype, [&]<typename T>(std::type_identity<T>) {
    static_cast<T*>(data)[index] = nearest<T>(value);
  });
}

Array cast(const Array& array, DType dtype) {
  if (array.dtype() == dtype) return array;
  Array out(dtype, array.shape());
  for (int64_t i = 0, count = array.size(); i < count; ++i) {
    if (!is_float(array.dtype()) && !is_float(dtype) && dtype != DType::kBool) {
      store_integer(out, i, load_integer(array, i));  // A double would round large ones.
      continue;
    }
    double value = load_element(array.data(), array.dtype(), i);
    if (dtype == DType::kBool) value = value != 0 ? 1 : 0;
    store_element(out.data(), dtype, i, is_float(dtype) ? value : std::trunc(value));
  }
  return out;
}

}  // namespace feedline
