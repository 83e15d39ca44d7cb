#include "executors/pim/host/lowering/steps.h"

#include <array>

namespace feedline::pim {
namespace {

constinit std::array<StepLowering, std::variant_size_v<Primitive>> lowerings{};

}  // namespace

void register_lowering(size_t kind, StepLowering lowering) { lowerings[kind] = lowering; }

bool lower_step(const PlannedStep& step, Passes& passes) {
  const size_t kind = step.primitive->index();
  return lowerings[kind] != nullptr && lowerings[kind](step, passes);
}

void append_bytes(std::vector<uint8_t>& parameters, const void* data, size_t bytes) {
  const auto* first = static_cast<const uint8_t*>(data);
  parameters.insert(parameters.end(), first, first + bytes);
  parameters.resize(round_up<size_t>(parameters.size(), 8));
}

}  // namespace feedline::pim
