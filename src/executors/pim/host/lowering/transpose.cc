#include "executors/pim/dpu/parameters/transpose.h"

#include "executors/pim/host/lowering/steps.h"

namespace feedline::pim {
namespace {

bool lower_transpose(const Transpose& /*transpose*/, const PlannedStep& step, Passes& passes) {
  const Size in = step.input_window.size();
  const int64_t bytes = image_bytes(step.output_window.size(), step.input_channels);
  passes.push_back(
      {.program = "transpose",
       .parameters = to_parameters(FlTranspose{in.height, in.width, step.input_channels}),
       .output_bytes = bytes,
       .predicted_cycles = 4 * bytes});
  return true;
}

const Lowering<Transpose, lower_transpose> kRegistration;

}  // namespace
}  // namespace feedline::pim
