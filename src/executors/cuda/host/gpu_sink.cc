#include "executors/cuda/host/gpu_sink.h"

#include <algorithm>

#include "executors/cuda/host/field_lowering.h"
#include "runtime/padding.h"
#include "runtime/stacks.h"

namespace feedline::cuda {

bool GpuSink::defer(int64_t slot, LazySample& sample, Backend& cpu) {
  bool takes_all = true;
  programs_[slot] = {};  // The slot may have held a bad sample before.
  for (auto& [name, field] : sample) {
    if (!field.is_pending()) continue;
    if (!options_.runs_last_segments) assign_to_cpu(field, cpu, true);
    const Array shape_only(field.dtype(), field.shape(), nullptr);
    std::optional<Lowered> lowered =
        lower(field, cpu, *options_.indexes, options_.workspace, false);
    if (options_.runs_last_segments && field.has_work() && shape_only.size() > 0) {
      takes_all &= lowered && !lowered->fell_back;
    }
    if (!lowered) {
      field.compute(cpu);
      continue;
    }
    staging_.add(name, lowered->program);
    programs_[slot].set(name, std::move(lowered->program));
    field.set_result(shape_only);
  }
  return takes_all;
}

bool GpuSink::has_deferred(const std::string& field) const {
  return std::ranges::any_of(programs_, [&](const auto& slot) { return slot.find(field); });
}

void GpuSink::assemble_deferred(const std::string& name, BatchField& field,
                                const std::optional<BatchPadding>& padding,
                                std::span<Array> samples) {
  const DType dtype = samples.front().dtype();
  const Shape shape = padding ? padded_shape(field, *padding) : samples.front().shape();
  std::vector<Item> items;
  for (size_t slot = 0; slot < samples.size(); ++slot) {
    Item& item = items.emplace_back(Item{std::move(samples[slot]), std::nullopt});
    if (GpuProgram* program = programs_[slot].find(name)) item.program = std::move(*program);
    if (!padding) continue;
    const size_t channels = channel_axis(field.kind, field.layout, shape);
    if (item.program) {
      pad(item, shape, channels, padding->fill);
    } else {
      item.values = feedline::pad(item.values, shape, channels, padding->fill);
    }
  }
  items_.set(name, std::move(items));
  if (!padding && !field.stacked) return;
  // The batch keeps only the type and the shape, since the GPU fills the field.
  const Array row(dtype, shape, nullptr);
  field = {field.kind, true, stack_of(row, options_.slots, nullptr), {}, field.layout};
}

void GpuSink::deliver(AssembledBatch& assembled, BatchSteps steps, Backend& /*cpu*/) {
  if (!steps) steps = [](Batch& /*batch*/, Backend& /*backend*/) {};
  programs_ = {};
  staging_.finish();
  reservation_->send({std::move(assembled.batch), std::move(items_), std::move(steps)});
}

void GpuSink::fail() {
  reservation_->close();
  programs_ = {};
  staging_.finish();
  items_ = {};
}

}  // namespace feedline::cuda
