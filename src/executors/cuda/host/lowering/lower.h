#pragma once

#include "executors/cuda/host/gpu_program.h"
#include "plan/audio/chain.h"
#include "plan/chain.h"

// Turns chains into programs whose output is the chain's result, which must not be empty. These
// functions run on a worker thread, and throw DataError for a damaged file, as the CPU would.

namespace feedline {

class IndexStore;

namespace cuda {

struct Lowered {
  GpuProgram program;
  /// Whether the CPU has done a part that a GPU does for other samples, as in decoding a PNG.
  bool fell_back = false;
};

/// Returns nothing if a GPU cannot run the chain. `indexes` may be null.
std::optional<Lowered> lower(const Chain& chain, Backend& cpu, IndexStore* indexes);
/// Decodes the audio on the host. Returns nothing if a GPU cannot run the remaining steps.
std::optional<Lowered> lower(const audio::Chain& chain);

}  // namespace cuda
}  // namespace feedline
