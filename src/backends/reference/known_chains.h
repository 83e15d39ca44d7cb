#pragma once

#include <vector>

#include "plan/audio/chain.h"
#include "plan/chain.h"

namespace feedline::reference {

/// Returns a small batch for a device's self-check: two chains from a JPEG, and then one for each
/// primitive that integer arithmetic defines.
std::vector<Chain> known_chains();

/// Returns an audio chain for a device's self-check: noise that is resampled, padded and
/// transformed.
audio::Chain known_spectrum();
/// Returns whether `actual` is the result of `known_spectrum()`, to within `tolerance` times its
/// peak.
bool is_known_spectrum(const Array& actual, float tolerance);

}  // namespace feedline::reference
