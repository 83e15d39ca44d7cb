#include "executors/cuda/host/lowering/image/stage.h"

namespace feedline::cuda {
namespace {

using namespace image;

bool can_index(Size size, int channels) { return size.area() <= kMaxValues / channels; }

/// A primitive need not have a `lower_step`. The CPU computes any chain that has one without.
template <typename Kind>
concept HasLowering =
    requires(const Kind& primitive, Stage& stage) { lower_step(primitive, stage); };

bool can_lower(const Step& step) {
  const auto has_lowering = []<typename Kind>(const Kind&) { return HasLowering<Kind>; };
  if (!std::visit(has_lowering, step.primitive)) return false;
  const auto [size, channels, dtype] = step.input;
  if (!can_index(size, channels)) return false;
  if (const auto* resample = std::get_if<Resample>(&step.primitive)) {
    return can_index({size.height, resample->size.width}, channels);
  }
  // For other types, the sum for the mean would depend on the order of the additions.
  const auto* blend = std::get_if<Blend>(&step.primitive);
  return blend == nullptr || blend->base != Blend::Base::kMeanGray || dtype == DType::kUint8 ||
         dtype == DType::kUint16;
}

/// Adds the passes that take `in`, which is the plan's window, through its fused steps to `out`.
void lower_plan(GpuProgram& program, Plan& plan, Image in, const Image& out) {
  Target target{out.flipped(plan.flip_y, plan.flip_x)};
  if (!plan.pointwise.empty() && !(in.has_bytes() && add_table(program, plan, target))) {
    const auto [size, channels, dtype] = plan.output;
    for (const Primitive* primitive : plan.pointwise) {
      plan.stages.push_back({primitive, size, channels, Rect::of(size), Rect::of(size)});
    }
  }
  for (const PlannedStep& step : plan.stages) {
    const bool last = &step == &plan.stages.back();
    Stage stage{program, step, in, last ? std::optional(target) : std::nullopt};
    const auto lower_one = [&]<typename Kind>(const Kind& primitive) {
      if constexpr (HasLowering<Kind>) in = lower_step(primitive, stage);
    };
    std::visit(lower_one, *step.primitive);
    if (last && !stage.result) return;
  }
  write_image(program, in, target);
}

/// Lowers the plan, which ends with its pointwise steps, and then the steps after it as a new
/// chain.
void lower_chain(GpuProgram& program, const Chain& chain, Plan plan, const Image& in) {
  const auto rest = std::span(chain.steps()).subspan(plan.fused_steps);
  const ImageType type = plan.output;
  if (plan.only_erasures_left) {
    const Image out = Image::dense(program.output(), type, chain.layout());
    lower_plan(program, plan, in, out);
    for (const Step& step : rest) {
      erase_in_place(program, std::get<Erase>(step.primitive), out, Rect::of(type.size));
    }
    return;
  }
  const Image halfway = Image::scratch(program, type);
  lower_plan(program, plan, in, halfway);
  Chain next(Array(type.dtype, {type.channels, type.size.height, type.size.width}, nullptr),
             Layout::kCHW);
  next.set_layout(chain.layout());
  for (const Step& step : rest) next.append(step.primitive);
  Plan next_plan = make_plan(next);
  const Image window = halfway.window(next_plan.window);
  lower_chain(program, next, std::move(next_plan), window);
}

}  // namespace

std::optional<Lowered> lower(const Chain& chain, Backend& cpu, IndexStore* indexes) {
  if (!can_index(chain.type().size, chain.type().channels) ||
      !std::ranges::all_of(chain.steps(), can_lower)) {
    return std::nullopt;
  }
  Plan plan = make_plan(chain);
  Lowered lowered;
  const Image origin = read_origin(chain, plan.window, cpu, indexes, lowered);
  lower_chain(lowered.program, chain, std::move(plan), origin);
  return lowered;
}

}  // namespace feedline::cuda
