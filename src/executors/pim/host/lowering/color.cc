#include "executors/pim/dpu/parameters/color.h"

#include "core/element.h"
#include "executors/pim/dpu/parameters/filters.h"
#include "executors/pim/host/lowering/windows.h"
#include "plan/arithmetic.h"

namespace feedline::pim {
namespace {

bool add_color_pass(uint32_t change, int32_t amount, int64_t cycles_per_pixel,
                    const PlannedStep& step, Passes& passes) {
  if (step.input_channels != 3) return false;
  const int channels = change == FL_COLOR_GRAY ? amount : 3;
  passes.push_back(image_pass("color", FlColor{windows_of(step), change, amount}, step, channels,
                              cycles_per_pixel / channels));
  return true;
}

bool add_levels_pass(uint32_t change, int32_t factor, const PlannedStep& step, Passes& passes) {
  if (step.input_size.area() > FL_MAX_LEVELS_PIXELS) return false;
  const int channels = step.input_channels;
  passes.push_back(
      image_pass("levels", FlLevels{windows_of(step), change, factor}, step, channels, 5));
  passes.back().predicted_cycles += 7 * step.input_size.area() * channels;
  return true;
}

bool add_pick_pass(const std::vector<int>& sources, const Erase& erase, const PlannedStep& step,
                   Passes& passes) {
  const auto channels = static_cast<int>(sources.size());
  if (channels > kMaxFusedChannels) return false;
  const auto from_corner = [](Span span, Span window) {
    return FlSpan{span.begin - window.begin, span.end - window.begin};
  };
  FlPick pick{.windows = windows_of(step),
              .out_channels = static_cast<uint32_t>(channels),
              .erased_y = from_corner(erase.region.y, step.output_window.y),
              .erased_x = from_corner(erase.region.x, step.output_window.x)};
  for (int c = 0; c < channels; ++c) {
    pick.sources[c] = static_cast<uint8_t>(sources[c]);
    store_element(pick.fill, DType::kUint8, c, fill_of(erase.fill, c));
  }
  passes.push_back(image_pass("pick", pick, step, channels, 1));
  return true;
}

bool lower_brightness(int32_t factor, PlannedStep step, Passes& passes) {
  std::vector<uint8_t> table(256);
  for (int value = 0; value < 256; ++value) table[value] = blend_byte(0, value, factor);
  const Primitive lookup = Lookup{std::move(table)};
  step.primitive = &lookup;
  return lower_step(step, passes);
}

bool lower_blend(const Blend& blend, const PlannedStep& step, Passes& passes) {
  switch (blend.base) {
    case Blend::Base::kBlack:
      return lower_brightness(blend.factor, step, passes);
    case Blend::Base::kMeanGray:
      return add_levels_pass(FL_LEVELS_CONTRAST, blend.factor, step, passes);
    case Blend::Base::kGray:
      return add_color_pass(FL_COLOR_SATURATION, blend.factor, 42, step, passes);
    case Blend::Base::kSmooth:
      break;
  }
  passes.push_back(image_pass("sharpen", FlSharpen{windows_of(step), blend.factor}, step,
                              step.input_channels, 25));
  return true;
}

bool lower_hue(const Hue& hue, const PlannedStep& step, Passes& passes) {
  return add_color_pass(FL_COLOR_HUE, hue.turn, 39, step, passes);
}

bool lower_gray(const Gray& gray, const PlannedStep& step, Passes& passes) {
  if (step.input_channels == 1) {
    return add_pick_pass(std::vector<int>(gray.channels), {}, step, passes);
  }
  return add_color_pass(FL_COLOR_GRAY, gray.channels, 21, step, passes);
}

bool lower_levels(const Levels& levels, const PlannedStep& step, Passes& passes) {
  return add_levels_pass(levels == Levels::kEqualize ? FL_LEVELS_EQUALIZE : FL_LEVELS_STRETCH, 0,
                         step, passes);
}

bool lower_pick(const PickChannels& pick, const PlannedStep& step, Passes& passes) {
  return add_pick_pass(pick.sources, {}, step, passes);
}

bool lower_erase(const Erase& erase, const PlannedStep& step, Passes& passes) {
  std::vector<int> all{0, 1, 2, 3};
  all.resize(step.input_channels);
  return !erase.noise && add_pick_pass(all, erase, step, passes);
}

const Lowering<Blend, lower_blend> kBlend;
const Lowering<Hue, lower_hue> kHue;
const Lowering<Gray, lower_gray> kGray;
const Lowering<Levels, lower_levels> kLevels;
const Lowering<PickChannels, lower_pick> kPick;
const Lowering<Erase, lower_erase> kErase;

}  // namespace
}  // namespace feedline::pim
