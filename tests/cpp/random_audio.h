#pragma once

#include "plan/audio/chain.h"
#include "support.h"

// Audio primitives with random parameters, for any back end's tests.

namespace feedline::test {

/// Returns `count` random values from -1 to 1.
std::vector<float> random_values(Dice& dice, int64_t count);
audio::Project random_projection(Dice& dice, int64_t rows);
/// Returns a short clip with random steps, which often include a small Spectrum.
audio::Chain random_audio_chain(Dice& dice);

}  // namespace feedline::test
