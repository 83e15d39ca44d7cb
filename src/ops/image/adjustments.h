#pragma once

#include "plan/chain.h"

// The changes that single operators and augmentation policies share, as primitives.

namespace feedline {

/// A factor of 1 changes nothing, and 0 leaves only the base. Gray has no saturation to change.
void adjust(Chain& chain, Blend::Base base, double factor);
/// By up to half a turn either way.
void turn_hue(Chain& chain, double turn);

/// Inverts the values from `threshold` up.
Lookup solarizing(double threshold);
/// Adds to the darker half of the values.
Lookup lifting(int amount);
/// Keeps the highest `bits`.
Lookup posterizing(int bits);

/// The weights of one direction of a Blur, without those at the ends that round to 0.
std::vector<int16_t> gaussian_weights(int kernel_size, double sigma);

}  // namespace feedline
