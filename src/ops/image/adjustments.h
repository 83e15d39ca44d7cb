#pragma once

#include "plan/chain.h"

// The colour adjustments and filters that both single operators and augmentation policies use.

namespace feedline {

/// Appends a Blend. A factor of 1 changes nothing, and 0 gives the base. It appends nothing for a
/// factor of 1, or for the saturation of a gray image.
void adjust(Chain& chain, Blend::Base base, double factor);
/// Appends a Hue, unless the image is gray. `turn` is a fraction of a full turn, from -0.5 to 0.5.
void turn_hue(Chain& chain, double turn);

/// Returns the table that inverts values from `threshold` up.
Lookup solarizing(double threshold);
/// Returns the table that adds `amount` to values below 128, as timm's SolarizeAdd does.
Lookup solarize_adding(int amount);
/// Returns the table that keeps the highest `bits` of each value.
Lookup posterizing(int bits);

/// Returns the weights for one direction of a Blur, without the outer ones that round to 0.
std::vector<int16_t> gaussian_weights(int kernel_size, double sigma);

}  // namespace feedline
