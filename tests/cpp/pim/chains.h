#pragma once

#include <string_view>
#include <vector>

#include "pim_support.h"
#include "support.h"

// Helpers for the tests that compare DPU programs with the reference back end.

namespace feedline::test {

/// Returns the programs that `chain` is lowered to, in order, or none if it cannot be lowered.
std::vector<std::string_view> programs_of(const Chain& chain);

/// Returns the chain's result on one DPU. Throws if the chain cannot be lowered.
Array run_on_dpu(const Chain& chain, Engine engine);

/// Expects that the chain is lowered, and gives the reference's bytes, simulated and native.
void expect_reference_bytes_on_dpu(const Chain& chain);

}  // namespace feedline::test
