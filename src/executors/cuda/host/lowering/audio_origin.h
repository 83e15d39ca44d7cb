#pragma once

#include "executors/cuda/host/lowering/audio_passes.h"
#include "plan/audio/chain.h"

namespace feedline::cuda::sound {

/// Decodes that window of the chain's origin now, and adds what takes it to the GPU. Throws
/// DataError for a damaged file.
Input add_origin(Recipe& recipe, const audio::Chain& chain, audio::Interval window);

}  // namespace feedline::cuda::sound
