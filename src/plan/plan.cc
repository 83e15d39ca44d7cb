#include "plan/plan.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "plan/resample_axis.h"

namespace feedline {
namespace {

// A step that only moves values gives the same bytes before a pointwise step as after it.
bool only_moves_values(const Step& step) {
  if (const auto* copy = std::get_if<Copy>(&step.primitive)) {
    return copy->border != Border::kConstant || copy->region.within(step.input.size);
  }
  if (const auto* resample = std::get_if<Resample>(&step.primitive)) {
    return resample->filter == Filter::kNearest;
  }
  return std::holds_alternative<Transpose>(step.primitive);
}

Rect needed_window(const Step& step, Rect output) {
  const Size in = step.input.size;
  const Rect all = Rect::of(in);
  return std::visit(
      Overloaded{
          [&](const Copy& copy) {
            return Rect{CopyAxis::down(copy, in).needed(output.y),
                        CopyAxis::across(copy, in).needed(output.x)};
          },
          [&](const Resample& resample) {
            return Rect{ResampleAxis::down(resample, in).needed(output.y),
                        ResampleAxis::across(resample, in).needed(output.x)};
          },
          [&](const Transpose&) { return Rect{output.x, output.y}; },
          [&](const Warp&) { return all; }, [&](const Levels&) { return all; },
          [&](const Blur& blur) { return reach(blur, output).overlap(all); },
          [&](const Morphology& morphology) { return reach(morphology, output).overlap(all); },
          [&](const Blend& blend) {
            return blend.base == Blend::Base::kMeanGray ? all : reach(blend, output).overlap(all);
          },
          [&](const auto&) { return output; }},
      step.primitive);
}

// Returns whether `step` needs no stage, because it is a crop that the window does, or a flip that
// can be done on writing. It adds such a flip to `plan`.
bool absorb(const Step& step, Rect output, Plan& plan) {
  const auto* copy = std::get_if<Copy>(&step.primitive);
  if (copy == nullptr) return false;
  const Rect covered{CopyAxis::down(*copy, step.input.size).covered(output.y),
                     CopyAxis::across(*copy, step.input.size).covered(output.x)};
  if (!covered.within(step.input.size)) return false;
  if ((copy->flip_y || copy->flip_x) && !plan.stages.empty()) return false;
  plan.flip_y ^= copy->flip_y;
  plan.flip_x ^= copy->flip_x;
  return true;
}

}  // namespace

bool can_fuse(const Chain& chain) {
  const ImageType& origin = chain.origin_type();
  return origin.dtype == DType::kUint8 && origin.channels <= kMaxFusedChannels;
}

Plan make_plan(const Chain& chain) {
  Plan plan;
  plan.output = chain.origin_type();
  for (const Step& step : chain.steps()) {
    if (is_pointwise(step.primitive)) {
      plan.pointwise.push_back(&step.primitive);
    } else if (!plan.pointwise.empty() && !only_moves_values(step)) {
      break;
    }
    plan.output = output_type(step.primitive, step.input);
    ++plan.fused_steps;
  }

  plan.only_erasures_left = std::ranges::all_of(
      std::span(chain.steps()).subspan(plan.fused_steps),
      [](const Step& step) { return std::holds_alternative<Erase>(step.primitive); });

  plan.stages.reserve(plan.fused_steps);
  plan.window = Rect::of(plan.output.size);
  for (size_t i = plan.fused_steps; i-- > 0;) {
    const Step& step = chain.steps()[i];
    if (is_pointwise(step.primitive)) continue;
    const Rect output = plan.window;
    plan.window = needed_window(step, output);
    if (!absorb(step, output, plan)) {
      plan.stages.push_back(
          {&step.primitive, step.input.size, step.input.channels, plan.window, output});
    }
  }
  std::ranges::reverse(plan.stages);
  return plan;
}

std::string describe_plan(const Chain& chain) {
  const auto& header = chain.header();
  std::string_view start = header ? "decode" : "read";
  if (header && header->reduction > 1) start = "DCT-scale and decode";
  std::vector<std::string> parts{std::string(start)};
  size_t fused_steps = 0;
  if (can_fuse(chain)) {
    const Plan plan = make_plan(chain);
    std::vector<std::string_view> pass;
    pass.reserve(plan.fused_steps + 1);
    for (const PlannedStep& step : plan.stages) pass.push_back(primitive_name(*step.primitive));
    for (const Primitive* primitive : plan.pointwise) pass.push_back(primitive_name(*primitive));
    pass.emplace_back("write");
    parts = {fmt::format("one pass ({} the window, {})", start, fmt::join(pass, ", "))};
    fused_steps = plan.fused_steps;
    for (; plan.only_erasures_left && fused_steps < chain.steps().size(); ++fused_steps) {
      parts.emplace_back("erase in place");
    }
  }
  for (const Step& step : std::span(chain.steps()).subspan(fused_steps)) {
    parts.push_back(fmt::format("{} (scalar and slow, on {})", primitive_name(step.primitive),
                                dtype_name(step.input.dtype)));
  }
  return fmt::to_string(fmt::join(parts, ", then "));
}

}  // namespace feedline
