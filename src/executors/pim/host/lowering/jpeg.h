#pragma once

#include "executors/pim/host/lowering/packed_jpeg.h"
#include "executors/pim/host/lowering/steps.h"

namespace feedline::pim {

// `channels` is the file's own, or 3.

Pass decode_pass(const PackedJpeg& jpeg, Rect window, int channels);

/// `step` is a Resample, whose input is `window` of the file. The flips come after it.
std::optional<Pass> decode_and_resample_pass(const PackedJpeg& jpeg, Rect window,
                                             const PlannedStep& step, bool flip_y, bool flip_x);

}  // namespace feedline::pim
