#pragma once

#include "plan/lazy_field.h"

// A sample part of the way through its steps, and the checks of whether computing it there would
// change the final result.

namespace feedline {

/// A sample to which the first `steps` steps have been applied.
struct PartialSample {
  LazySample fields = {};
  size_t steps = 0;
};

/// Returns a copy with its own numeric arrays, since steps may change those in place.
LazySample mutable_copy(LazySample sample);

/// Returns whether a JPEG's DCT scale is not chosen yet, so that decoding it now could change the
/// result.
bool awaits_resampling(const LazySample& sample);

/// Returns whether the field holds a lossy audio file. A crop makes its decoder seek, and the
/// values then differ slightly from those of a full decode.
bool is_lossy_clip(const Field& field);
bool has_lossy_clip(const LazySample& sample);

/// Returns whether any audio field has work pending.
bool has_pending_audio(const LazySample& sample);

}  // namespace feedline
