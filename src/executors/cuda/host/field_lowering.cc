#include "executors/cuda/host/field_lowering.h"

#include "executors/cuda/host/host_buffers.h"
#include "plan/plan.h"

namespace feedline::cuda {
namespace {

Chain with_steps(Chain chain, std::span<const Step> steps) {
  for (const Step& step : steps) chain.append(step.primitive);
  return chain;
}

/// Runs the first `count` steps on the CPU, and returns a chain that computes the result of `whole`
/// from there.
Chain after_cpu(const Chain& whole, size_t count, Backend& cpu) {
  const auto steps = std::span(whole.steps());
  const size_t fused = make_plan(with_steps(whole.without_steps(), steps.first(count))).fused_steps;
  // Within a fused pass, conversions give the same bytes if they are moved after all other steps.
  Chain head = whole.without_steps();
  std::vector<Step> later;
  for (const Step& step : steps.first(fused)) {
    is_pointwise(step.primitive) ? later.push_back(step) : head.append(step.primitive);
  }
  if (!head.has_work()) return whole;
  later.insert(later.end(), steps.begin() + static_cast<ptrdiff_t>(fused), steps.end());

  Chain rest = head;
  rest.resume_from({});
  const Rect window = make_plan(with_steps(rest, later)).window;
  rest.append(Copy{window});
  rest.resume_from(compute_planes(head, window, cpu));
  // This pads back to the full size. The padding lies outside the plan's window, so it is never
  // computed.
  const Rect full = Rect::at(-window.y.begin, -window.x.begin, head.type().size);
  rest.append(Copy{.region = full, .border = Border::kEdge});
  return with_steps(std::move(rest), later);
}

}  // namespace

void assign_to_cpu(LazyField& lazy, Backend& cpu, bool is_last) {
  if (!lazy.chain() || lazy.match || !can_fuse(*lazy.chain())) {
    lazy.compute_so_far(cpu);
  } else if (is_last || !lazy.chain()->awaits_resampling()) {
    lazy.steps_for_cpu = lazy.chain()->steps().size();
  }
}

std::optional<Lowered> lower(LazyField& lazy, Backend& cpu, IndexStore& indexes,
                             const Workspace& workspace, bool reads_back) {
  const std::optional<size_t> for_cpu = std::exchange(lazy.steps_for_cpu, std::nullopt);
  const size_t bytes = Array(lazy.dtype(), lazy.shape(), nullptr).byte_size();
  if (bytes == 0 || lazy.match) return std::nullopt;
  std::optional<Lowered> lowered;
  if (lazy.chain()) {
    if (for_cpu) lazy.pending = after_cpu(*lazy.chain(), *for_cpu, cpu);
    lowered = lower(*lazy.chain(), cpu, &indexes);
  }
  if (lazy.audio_chain()) {
    // Check the size before lowering, since a clip that is lowered in vain is decoded twice.
    const int64_t values =
        lazy.audio_chain()->windows()[0].length() * lazy.audio_chain()->origin_extents().lines();
    if (values * sizeof(float) < workspace.slot_bytes) lowered = lower(*lazy.audio_chain());
  }
  if (!lowered || !workspace.fits(lowered->program, reads_back ? bytes : 0)) return std::nullopt;
  // An item that will be padded is first computed in scratch memory.
  const size_t unpadded = lazy.padding && !reads_back ? bytes + GpuProgram::kAlignment : 0;
  if (lowered->program.scratch_bytes() + unpadded > workspace.scratch_bytes) return std::nullopt;
  return lowered;
}

}  // namespace feedline::cuda
