#pragma once

#include <optional>

#include "executors/pim/dpu/parameters/resample.h"
#include "executors/pim/host/lowering/steps.h"

namespace feedline::pim {

/// A Resample as the programs take it, alone or after decoding.
struct Resampling {
  FlResample parameters;
  /// The taps that the DPU cannot make. They go right after the program's struct of parameters.
  std::vector<uint8_t> tables;
  int64_t narrowed_bytes;
  int64_t predicted_cycles;
};

/// `struct_bytes` is the size of that struct. Nothing if the image shrinks too much, or is too
/// long.
std::optional<Resampling> plan_resampling(const PlannedStep& step, bool flip_y, bool flip_x,
                                          size_t struct_bytes);

/// As lower_step for a Resample, with flips after it.
bool lower_resample_and_flips(const PlannedStep& step, bool flip_y, bool flip_x, Passes& passes);

}  // namespace feedline::pim
