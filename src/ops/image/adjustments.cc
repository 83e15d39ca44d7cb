#include "ops/image/adjustments.h"

#include <algorithm>
#include <cmath>

#include "core/portable_math.h"

namespace feedline {
namespace {

template <typename Function>
Lookup tabulate(Function function) {
  Lookup lookup{std::vector<uint8_t>(256)};
  for (int value = 0; value < 256; ++value) lookup.table[value] = function(value);
  return lookup;
}

}  // namespace

void adjust(Chain& chain, Blend::Base base, double factor) {
  if (factor == 1 || (base == Blend::Base::kGray && chain.type().channels == 1)) return;
  chain.append(Blend{base, static_cast<int32_t>(std::lround(factor * (1 << Blend::kBits)))});
}

void turn_hue(Chain& chain, double turn) {
  if (chain.type().channels == 3)
    chain.append(Hue{static_cast<int16_t>(std::lround(turn * (1 << 15)))});
}

Lookup solarizing(double threshold) {
  return tabulate([&](int value) { return value < threshold ? value : 255 - value; });
}

Lookup solarize_adding(int amount) {
  return tabulate([&](int value) { return value < 128 ? std::min(value + amount, 255) : value; });
}

Lookup posterizing(int bits) {
  return tabulate([&](int value) { return value >> (8 - bits) << (8 - bits); });
}

std::vector<int16_t> gaussian_weights(int kernel_size, double sigma) {
  constexpr double kNegligibleSigmas = 6;
  const int radius = std::min(kernel_size / 2, static_cast<int>(kNegligibleSigmas * sigma));
  std::vector<double> heights(radius);
  double sum = 1;
  for (int distance = 1; distance <= radius; ++distance) {
    heights[distance - 1] = portable::exp(-distance * distance / (2 * sigma * sigma));
    sum += 2 * heights[distance - 1];
  }
  std::vector<int16_t> weights;
  for (const double height : heights) {
    const auto weight = static_cast<int16_t>(std::lround(height / sum * (1 << 15)));
    if (weight > 0) weights.push_back(weight);
  }
  return weights;
}

}  // namespace feedline
