#pragma once

#include "executors/cuda/host/lowering/audio_passes.h"
#include "plan/audio/chain.h"

namespace feedline::cuda::sound {

/// Decodes `window` of the chain's origin now, and adds it to the program as an input. Throws
/// DataError for a damaged file.
Input add_origin(GpuProgram& program, const audio::Chain& chain, audio::Interval window);

}  // namespace feedline::cuda::sound
