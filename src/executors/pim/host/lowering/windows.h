#pragma once

#include "executors/pim/dpu/parameters/windows.h"
#include "executors/pim/host/lowering/steps.h"

namespace feedline::pim {

inline FlWindows windows_of(const PlannedStep& step) {
  return {{step.input_size.height, to_dpu(step.input_window.y), to_dpu(step.output_window.y)},
          {step.input_size.width, to_dpu(step.input_window.x), to_dpu(step.output_window.x)},
          step.input_channels};
}

/// Returns a pass that writes `channels` planes of the step's output window, and is predicted to
/// take `cycles` for each value.
template <typename Struct>
Pass image_pass(std::string_view program, const Struct& parameters, const PlannedStep& step,
                int channels, int64_t cycles) {
  constexpr int64_t kCyclesPerRow = 150;
  const Size size = step.output_window.size();
  return {.program = program,
          .parameters = to_parameters(parameters),
          .output_bytes = image_bytes(size, channels),
          .predicted_cycles = (kCyclesPerRow + size.width * cycles) * size.height * channels};
}

}  // namespace feedline::pim
