#pragma once

#include <span>

#include "plan/chain.h"

namespace feedline {

/// How much smaller a JPEG may be decoded if `steps` and then `resample` follow: 1, 2, 4 or 8.
int choose_reduction(std::span<const Step> steps, Size resampled_from, const Resample& resample);

/// The primitives that do to the reduced image what `steps` and `resample` do to one of `size`.
std::vector<Primitive> reduce(Size size, int reduction, std::span<const Step> steps,
                              Resample resample);

}  // namespace feedline
