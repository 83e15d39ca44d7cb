#include "executors/pim/dpu/parameters/filters.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "executors/pim/host/lowering/windows.h"

namespace feedline::pim {
namespace {

/// Returns whether the weights keep the differences between blurred values within 16 bits.
bool fits(const std::vector<int16_t>& weights) {
  return weights.size() <= FL_MAX_REACH &&
         std::ranges::all_of(weights, [](int weight) { return weight >= 0; }) &&
         std::accumulate(weights.begin(), weights.end(), 0) <= 20000;
}

bool lower_blur(const Blur& blur, const PlannedStep& step, Passes& passes) {
  if (!fits(blur.down) || !fits(blur.across)) return false;
  std::vector<int16_t> weights = blur.down;
  weights.insert(weights.end(), blur.across.begin(), blur.across.end());
  const FlBlur parameters{windows_of(step), static_cast<int32_t>(blur.down.size()),
                          static_cast<int32_t>(blur.across.size())};
  Pass pass =
      image_pass("blur", parameters, step, step.input_channels, 12 + 18 * std::ssize(weights));
  append_bytes(pass.parameters, weights.data(), weights.size() * sizeof(int16_t));
  passes.push_back(std::move(pass));
  return true;
}

bool lower_morphology(const Morphology& morphology, const PlannedStep& step, Passes& passes) {
  const auto [height, width] = morphology.box;
  if (width / 2 > FL_MAX_REACH) return false;
  const FlMorphology parameters{windows_of(step), height, width, morphology.largest};
  const int64_t rounds = std::min(height, step.input_size.height) - 1 +
                         static_cast<int64_t>(std::bit_width((width - 1U) | 1U));
  passes.push_back(image_pass("morphology", parameters, step, step.input_channels, 1 + 5 * rounds));
  return true;
}

const Lowering<Blur, lower_blur> kBlur;
const Lowering<Morphology, lower_morphology> kMorphology;

}  // namespace
}  // namespace feedline::pim
