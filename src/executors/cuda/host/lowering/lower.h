#pragma once

#include "executors/cuda/host/recipe.h"
#include "plan/audio/chain.h"
#include "plan/chain.h"

// From chains to recipes whose output is the chain's result, which must not be empty. They run on a
// worker, and throw DataError for a damaged file, just as the CPU would.

namespace feedline {

class IndexStore;

namespace cuda {

struct Lowered {
  Recipe recipe;
  /// Whether the CPU has done a part that a GPU does for other samples, as in decoding a PNG.
  bool fell_back = false;
};

/// Nothing if a GPU cannot run it. `indexes` may be null.
std::optional<Lowered> lower(const Chain& chain, Backend& cpu, IndexStore* indexes);
/// The host decodes.
std::optional<Lowered> lower(const audio::Chain& chain);

}  // namespace cuda
}  // namespace feedline
