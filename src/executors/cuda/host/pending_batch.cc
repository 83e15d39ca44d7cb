#include "executors/cuda/host/pending_batch.h"

#include "core/element.h"
#include "executors/cuda/kernels/batch.h"

namespace feedline::cuda {
namespace {

// DLPack requires this alignment of every array, and so of each one in a list.
constexpr size_t kArrayAlignment = 256;

template <typename Field>
auto arrays_of(Field& field) {
  return field.stacked ? std::span(&field.array, 1) : std::span(field.items);
}

size_t room_for(const Array& array) { return round_up(array.byte_size(), kArrayAlignment); }

size_t room_for(const BatchField& field) {
  size_t bytes = 0;
  for (const Array& array : arrays_of(field)) bytes += room_for(array);
  return bytes;
}

PadItem::Sides sides_of(Shape shape) {
  shape.insert(shape.begin(), 3 - shape.size(), 1);
  return {shape[0], shape[1], shape[2]};
}

/// The Backend through which batch operators run on the GPU.
class GpuBatchBackend final : public Backend {
 public:
  explicit GpuBatchBackend(Launcher& launcher) : launcher_(launcher) {}

  void run(const Chain& /*chain*/, const Array& /*out*/) override { fail_on_chain(); }
  void run(const audio::Chain& /*chain*/, const Array& /*out*/) override { fail_on_chain(); }

  void mix(const Array& stack, Partner partner, float own, float other) override {
    const int64_t size = stack.size() / stack.shape()[0];
    for_cycles<MixItems>(stack, partner, size, [&](Cycle cycle) {
      return MixItems::Job{stack.data(), size, cycle, own, other, stack.dtype()};
    });
  }

  void paste(const Array& stack, Partner partner, const Patch& patch) override {
    for_cycles<PasteItems>(stack, partner, patch.runs() * patch.length, [&](Cycle cycle) {
      return PasteItems::Job{stack.data(), stack.size() / stack.shape()[0], cycle, patch,
                             static_cast<int>(dtype_size(stack.dtype()))};
    });
  }

 private:
  [[noreturn]] static void fail_on_chain() { throw Error("cuda: a batch operator ran a chain"); }

  template <typename Kernel, typename MakeJob>
  void for_cycles(const Array& stack, Partner partner, int64_t elements, MakeJob make_job) {
    launcher_.barrier();
    for (const Cycle cycle : mixing_cycles(partner, stack.shape()[0])) {
      GpuProgram program;
      program.pass<Kernel>(Kernel::blocks(elements),
                           [&](const Addresses& /*at*/) { return make_job(cycle); });
      launcher_.run(program, nullptr);
    }
  }

  Launcher& launcher_;
};

void fill_field(BatchField& field, const std::vector<Item>* items, Allocation& memory,
                Launcher& launcher) {
  size_t offset = 0;
  for (Array& array : arrays_of(field)) {
    if (items == nullptr) launcher.upload(array.bytes(), memory.data() + offset);
    array = memory.view(array.dtype(), array.shape(), offset);
    offset += room_for(array);
  }
  if (items == nullptr) return;
  uint8_t* out = memory.data();
  for (const auto& [values, program] : *items) {
    program ? launcher.run(*program, out) : launcher.upload(values.bytes(), out);
    out += field.stacked ? values.byte_size() : room_for(values);
  }
}

}  // namespace

void pad(Item& item, const Shape& shape, size_t channel_axis, const Fill& fill) {
  if (!item.program || item.values.shape() == shape) return;
  GpuProgram& program = *item.program;
  const DType dtype = item.values.dtype();
  const auto element_bytes = static_cast<int>(dtype_size(dtype));
  const auto fills = std::max(static_cast<int>(fill.size()), 1);
  std::vector<uint8_t> fill_bytes(fills * element_bytes);
  for (int c = 0; c < fills; ++c) store_element(fill_bytes.data(), dtype, c, fill_of(fill, c));

  const Buffer in = program.demote_output(item.values.byte_size());
  const Buffer values = program.input(std::move(fill_bytes));
  const Buffer out = program.output();
  const PadItem::Sides from = sides_of(item.values.shape());
  const PadItem::Sides to = sides_of(shape);
  const int by_plane = fills > 1 && channel_axis == 0 ? 1 : 0;
  const int by_column = fills > 1 && channel_axis == 2 && shape.size() == 3 ? 1 : 0;
  program.pass<PadItem>(PadItem::blocks(to.count()), [=](const Addresses& at) {
    return PadItem::Job{at(in), at(out), from, to, at(values), by_plane, by_column, element_bytes};
  });
  item.values = Array(dtype, shape, nullptr);
}

size_t PendingGpuBatch::bytes() const {
  size_t total = 0;
  for (const auto& [name, field] : batch) total += holds_strings(field.kind) ? 0 : room_for(field);
  return total;
}

Batch launch_batch(PendingGpuBatch pending, const std::shared_ptr<const Streams>& streams,
                   Launcher& launcher) {
  // Each field has its own allocation, so that a user who keeps labels does not keep the images.
  std::vector<std::shared_ptr<Allocation>> blocks;
  for (auto& [name, field] : pending.batch) {
    if (holds_strings(field.kind)) continue;
    field.gpu = blocks.emplace_back(
        std::make_shared<Allocation>(streams, room_for(field), streams->compute.get()));
    fill_field(field, pending.items.find(name), *blocks.back(), launcher);
  }
  GpuBatchBackend backend(launcher);
  pending.finish(pending.batch, backend);
  launcher.flush();
  const Event ready = streams->driver->record_event(streams->compute.get());
  for (const auto& block : blocks) block->publish(ready);
  return std::move(pending.batch);
}

}  // namespace feedline::cuda
