#pragma once

#include "executors/pim/host/lowering/steps.h"

namespace feedline::pim {

/// Appends the pass that stands for all of the plan's pointwise primitives.
bool lower_pointwise(const Plan& plan, Passes& passes);

}  // namespace feedline::pim
