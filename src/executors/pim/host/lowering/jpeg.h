#pragma once

#include "executors/pim/host/lowering/packed_jpeg.h"
#include "executors/pim/host/lowering/steps.h"

namespace feedline::pim {

/// Returns the pass that decodes `window` of the file. `channels` is the file's own number, or 3.
Pass decode_pass(const PackedJpeg& jpeg, Rect window, int channels);

/// Returns one pass that decodes `window` of the file, applies the Resample in `step`, and then
/// flips. Returns nothing if DPUs cannot do that resampling.
std::optional<Pass> decode_and_resample_pass(const PackedJpeg& jpeg, Rect window,
                                             const PlannedStep& step, bool flip_y, bool flip_x);

}  // namespace feedline::pim
