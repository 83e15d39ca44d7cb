#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/hash.h"
#include "plan/primitives.h"

// The integer arithmetic of the primitives on uint8. Every back end calls it or reproduces it
// exactly. The constexpr functions can be called from CUDA kernels.

namespace feedline {

/// Returns `value` times a fixed-point number with 15 fractional bits, rounded. Most vector units
/// do this in one instruction.
constexpr int times_fraction(int value, int fraction) {
  return (value * fraction + (1 << 14)) >> 15;
}

constexpr uint8_t to_byte(int value) { return static_cast<uint8_t>(std::clamp(value, 0, 255)); }

// Between the horizontal and the vertical pass of a warp or a blur, values keep this many
// fractional bits, and still fit 16 bits.
inline constexpr int kWarpValueBits = 6;
inline constexpr int kBlurValueBits = 5;

/// The luma weights of ITU-R BT.601, with 16 fractional bits, as in Pillow.
inline constexpr std::array<int, 3> kLumaWeights{19595, 38470, 7471};

constexpr int luma(int red, int green, int blue) {
  constexpr auto kWeights = kLumaWeights;  // A GPU cannot read the host's array.
  return (kWeights[0] * red + kWeights[1] * green + kWeights[2] * blue + 0x8000) >> 16;
}

/// Computes a Blend for one value. It rounds down, as Pillow and torchvision do.
constexpr uint8_t blend_byte(int base, int value, int32_t factor) {
  return to_byte(base + (((value - base) * factor) >> Blend::kBits));
}

constexpr int rounded_mean(int64_t sum, int64_t count) {
  return static_cast<int>((2 * sum + count) / (2 * count));
}

using Histogram = std::array<int64_t, 256>;
using ByteTable = std::array<uint8_t, 256>;

/// Returns the table that equalizes an image with this histogram.
ByteTable equalizing_table(const Histogram& histogram);
/// Returns the linear table that maps `low` to 0 and `high` to 255.
ByteTable stretching_table(int low, int high);

/// Returns value `index` of the noise stream `key`. It is the sum of eight random bytes, which is
/// close to normal, scaled to a mean of 0 and a standard deviation of 1.
constexpr float noise_value(uint64_t key, int64_t index) {
  constexpr uint64_t kEvenBytes = 0x00FF00FF00FF00FF;
  const uint64_t bytes = mix_bits(key + static_cast<uint64_t>(index) * 0x9E3779B97F4A7C15);
  const uint64_t pairs = (bytes & kEvenBytes) + (bytes >> 8 & kEvenBytes);
  const auto sum = static_cast<int>(pairs * 0x0001000100010001 >> 48);
  return static_cast<float>(sum - 1020) * (1 / 209.0215F);
}

}  // namespace feedline
