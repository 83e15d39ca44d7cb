#pragma once

#include <span>

#include "plan/chain.h"

namespace feedline {

/// Returns the factor (1, 2, 4 or 8) by which a JPEG may be shrunk while it is decoded, if `steps`
/// and then `resample` follow. `resampled_from` is the size of the resampling's input.
int choose_reduction(std::span<const Step> steps, Size resampled_from, const Resample& resample);

/// Rewrites `steps` and `resample`, which were meant for an image of `size`, for that image decoded
/// `reduction` times smaller.
std::vector<Primitive> rewrite_for_reduction(Size size, int reduction, std::span<const Step> steps,
                                             Resample resample);

}  // namespace feedline
