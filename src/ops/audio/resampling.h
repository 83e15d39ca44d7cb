#pragma once

#include <cstdint>

#include "plan/audio/chain.h"

namespace feedline {

/// Appends `filter`, set to convert from the rate `from` to the rate `to`. Throws DataError if it
/// would have too many weights.
void append_resampling(audio::Chain& chain, int64_t from, int64_t to, audio::Resample filter = {});

}  // namespace feedline
