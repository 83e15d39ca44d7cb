#include "runtime/stacks.h"

#include <algorithm>

namespace feedline {
namespace {

// A larger array that is already computed gets its stack once all shapes have been compared. One
// outlier would otherwise fail as a lack of memory, and not as a sample that does not match.
constexpr size_t kLargestUncheckedRow = size_t{1} << 20;

// A field that the sink has taken over has no memory.
bool is_stacked_on_host(const LazyField& field) {
  return field.is_stacked() && (field.is_pending() || field.field.array.data() != nullptr);
}

}  // namespace

Stacks::Stacks(const LazySample& model, const Allocator& allocate) {
  for (const auto& [name, field] : model) {
    if (!is_stacked_on_host(field)) continue;
    LazyField outline = field;
    outline.match = nullptr;
    outline.set_result(Array(field.dtype(), field.shape(), nullptr));
    const size_t item_bytes = outline.field.array.byte_size();
    if (!field.is_pending() && item_bytes > kLargestUncheckedRow) continue;
    stacks_.set(name, {std::move(outline), item_bytes, allocate(name, item_bytes)});
  }
}

// `LazyField::shape` allocates, so the shape of a computed array is compared in place.
bool Stacks::Stack::fits(const LazyField& field) const {
  const Array& item = model.field.array;
  const Layout layout = field.chain() ? field.chain()->layout() : field.field.layout;
  return is_stacked_on_host(field) && field.field.kind == model.field.kind &&
         layout == model.field.layout && field.dtype() == item.dtype() &&
         (field.is_pending() ? field.shape() == item.shape()
                             : field.field.array.shape() == item.shape());
}

// The order counts too, since a batch has its fields in the order of its first sample's.
bool Stacks::holds_all_of(const LazySample& sample) const {
  return std::ranges::equal(sample, stacks_, [](const auto& field, const auto& stack) {
    return field.first == stack.first && stack.second.fits(field.second);
  });
}

int64_t Stacks::store(int64_t slot, LazySample& sample, Backend& backend) const {
  const bool holds_all = holds_all_of(sample);
  size_t bytes = 0;
  for (auto& [name, field] : sample) {
    const Stack* stack = stacks_.find(name);
    if (holds_all || (stack != nullptr && stack->fits(field))) {
      char* row = stack->row(slot);
      // A view that is dropped at once needs no owner, whose count all workers would contend for.
      const std::shared_ptr<void> view(holds_all ? std::shared_ptr<void>() : stack->memory, row);
      field.compute(backend, view);
      Array& array = field.field.array;
      if (array.data() != row) {
        std::ranges::copy(array.bytes(), row);
        if (!holds_all) array = Array(array.dtype(), array.shape(), view);
      }
    } else {
      field.compute(backend);
    }
    bytes += field.field.array.byte_size();
  }
  // Memory is freed fastest by the thread that allocated it, and then reused while it is cached.
  if (holds_all) sample = {};
  return static_cast<int64_t>(bytes);
}

LazySample Stacks::restore(int64_t slot) const {
  LazySample sample;
  for (const auto& [name, stack] : stacks_) {
    LazyField field = stack.model;
    field.field.array = Array(field.dtype(), field.shape(), {stack.memory, stack.row(slot)});
    sample.set(name, std::move(field));
  }
  return sample;
}

std::shared_ptr<void> Stacks::find(std::string_view field, const Array& item) const {
  const Stack* stack = stacks_.find(field);
  const bool fits = stack != nullptr && stack->model.dtype() == item.dtype() &&
                    stack->model.shape() == item.shape();
  return fits ? stack->memory : nullptr;
}

Batch Stacks::to_batch(int64_t slots) const {
  Batch batch;
  for (const auto& [name, stack] : stacks_) {
    const Field& model = stack.model.field;
    batch.set(name,
              {model.kind, true, stack_of(model.array, slots, stack.memory), {}, model.layout});
  }
  return batch;
}

Array stack_of(const Array& item, int64_t count, std::shared_ptr<void> memory) {
  Shape shape = item.shape();
  shape.insert(shape.begin(), count);
  return {item.dtype(), std::move(shape), std::move(memory)};
}

}  // namespace feedline
