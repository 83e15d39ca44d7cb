#pragma once

#include <optional>

#include "executors/pim/dpu/parameters/resample.h"
#include "executors/pim/host/lowering/steps.h"

namespace feedline::pim {

/// A Resample in the form that the DPU programs take, alone or after decoding.
struct Resampling {
  FlResample parameters;
  /// The taps that the DPU cannot compute. They directly follow the program's parameter struct.
  std::vector<uint8_t> tables;
  int64_t narrowed_bytes;
  int64_t predicted_cycles;
};

/// Plans a Resample for a program whose parameter struct has `struct_bytes` bytes. Returns nothing
/// if the image shrinks too much, or a side is too long.
std::optional<Resampling> plan_resampling(const PlannedStep& step, bool flip_y, bool flip_x,
                                          size_t struct_bytes);

/// Appends one pass that resamples and then flips. Returns false if DPUs cannot do it.
bool lower_resample_and_flips(const PlannedStep& step, bool flip_y, bool flip_x, Passes& passes);

}  // namespace feedline::pim
