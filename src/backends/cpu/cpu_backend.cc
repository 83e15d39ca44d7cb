#include "backends/cpu/cpu_backend.h"

#include <algorithm>

#include "backends/cpu/image/erase.h"
#include "backends/cpu/image/read_origin.h"
#include "backends/cpu/image/resample_kernels.h"
#include "backends/cpu/mix_kernels.h"
#include "backends/reference/reference.h"
#include "core/rows.h"
#include "core/threads/shared_loop.h"

namespace feedline::cpu {
namespace {

constexpr size_t kMaxTables = 8;

std::unique_ptr<Stage> make_any_stage(const StageSetup& setup) {
  return std::visit(
      [&](const auto& primitive) -> std::unique_ptr<Stage> {
        if constexpr (requires { make_stage(primitive, setup); }) {
          return make_stage(primitive, setup);
        } else {
          throw Error("a pointwise primitive was planned as a stage");
        }
      },
      *setup.step.primitive);
}

}  // namespace

void CpuBackend::run(const Chain& chain, const Array& out) {
  const int channels = chain.type().channels;
  if (channels == 0) return;
  if (!chain.has_work() && chain.layout() == chain.origin_layout()) {
    std::ranges::copy(chain.origin().bytes(), out.data<uint8_t>());
    return;
  }
  if (channels > kMaxFusedChannels && chain.has_separate_planes()) {
    for (int first = 0; first < channels; first += kMaxFusedChannels) {
      const int count = std::min(kMaxFusedChannels, channels - first);
      run(chain.planes(first, count), slice_rows(out, first, count));
    }
    return;
  }
  if (!can_fuse(chain)) {
    reference::ReferenceBackend().run(chain, out);
    return;
  }
  const Plan plan = make_plan(chain);
  const auto rest = std::span(chain.steps()).subspan(plan.fused_steps);
  if (plan.only_erasures_left) {
    run_pass(chain, plan, chain.layout(), out);
    for (const Step& step : rest) {
      erase_in_place(std::get<Erase>(step.primitive), step.input, chain.layout(), out);
    }
    return;
  }
  Array fused = make_image(plan.output.size, plan.output.channels, plan.output.dtype);
  run_pass(chain, plan, Layout::kHWC, fused);
  reference::run_steps(std::move(fused), rest, chain.layout(), out);
}

void CpuBackend::run(const audio::Chain& chain, const Array& out) {
  audio_.run(chain, out, arena_);
}

void CpuBackend::mix(const Array& stack, Partner partner, float own, float other) {
  if (!mix_stack(stack, partner, own, other))
    reference::ReferenceBackend().mix(stack, partner, own, other);
}

void CpuBackend::paste(const Array& stack, Partner partner, const Patch& patch) {
  const int64_t row_bytes = patch.length * patch.planes * stack.shape()[0] *
                            static_cast<int64_t>(dtype_size(stack.dtype()));
  run_shared_loop(patch.rows, row_bytes, [&](int64_t begin, int64_t end) {
    Patch band = patch;
    band.first += begin * patch.row_step;
    band.rows = end - begin;
    reference::ReferenceBackend().paste(stack, partner, band);
  });
}

void CpuBackend::run_pass(const Chain& chain, const Plan& plan, Layout layout, const Array& out) {
  const ArenaScope scope(arena_);
  // The stages are built from last to first, because each needs the stage that it feeds.
  std::vector<std::unique_ptr<Stage>> stages;
  stages.reserve(plan.stages.size() + 1);
  stages.push_back(make_write_stage(plan, table_for(plan), layout, out, arena_));
  for (auto step = plan.stages.rbegin(); step != plan.stages.rend(); ++step) {
    stages.push_back(make_any_stage({*step, step->input_channels, arena_, *stages.back()}));
  }
  read_origin(chain, plan.window, jpegs_, indexes_.get(), arena_, *stages.back());
}

const ValueTable* CpuBackend::table_for(const Plan& plan) {
  if (plan.pointwise.empty()) return nullptr;
  for (const ValueTable& table : tables_) {
    if (table.serves(plan)) return &table;
  }
  if (tables_.size() == kMaxTables) tables_.erase(tables_.begin());
  return &tables_.emplace_back(plan);
}

std::string_view vector_target() { return resample_kernels().target; }

}  // namespace feedline::cpu
