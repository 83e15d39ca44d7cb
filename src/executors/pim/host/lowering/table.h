#pragma once

#include "executors/pim/host/lowering/steps.h"

namespace feedline::pim {

/// Appends one table lookup that applies all of the plan's pointwise primitives. Returns false if
/// the output's values are wider than 4 bytes.
bool lower_pointwise(const Plan& plan, Passes& passes);

}  // namespace feedline::pim
