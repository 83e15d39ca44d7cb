// The part of BatchJob that puts samples together.

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"
#include "ops/detection/objects.h"
#include "runtime/batch_job.h"
#include "runtime/padding.h"

namespace feedline {
namespace {

std::string describe(const Array& array) {
  return fmt::format("{} ({})", dtype_name(array.dtype()), fmt::join(array.shape(), ", "));
}

}  // namespace

BatchJob::Stack BatchJob::make_stack(std::string_view field, DType dtype,
                                     const Shape& item_shape) const {
  const size_t item_bytes = Array(dtype, item_shape, nullptr).byte_size();
  const int64_t capacity = std::max(size(), options_.capacity);
  size_t bytes = 0;
  if (__builtin_mul_overflow(item_bytes, capacity, &bytes)) throw std::bad_alloc();
  return {dtype, item_shape, item_bytes, sink_->allocate(field, bytes)};
}

// The first sample to get here decides the stack's shape. Returns null for a sample that differs.
std::shared_ptr<void> BatchJob::row_in_stack(const std::string& name, const LazyField& field,
                                             int64_t slot) {
  const Shape shape = field.shape();
  const std::scoped_lock lock(stacks_mutex_);
  if (stacks_.find(name) == nullptr) stacks_.set(name, make_stack(name, field.dtype(), shape));
  const Stack& stack = stacks_[name];
  if (stack.dtype != field.dtype() || stack.item_shape != shape) return nullptr;
  return {stack.memory, stack.item(slot)};
}

void BatchJob::assemble() {
  // A dataset may leave out the boxes and labels of an image that has no objects.
  const auto model = std::ranges::find_if(
      slots_, [](const Slot& slot) { return has_objects(slot.sample.fields()); });
  if (model != slots_.end()) {
    for (Slot& slot : slots_) add_empty_objects(slot.sample.fields(), model->sample.fields());
  }
  const LazySample& first = slots_.front().sample.fields();
  const Array indices(DType::kInt64, {std::ssize(slots_)});
  auto* index = indices.data<int64_t>();
  for (const Slot& slot : slots_) {
    const auto in_slot = [&](const auto& field) {
      return slot.sample.fields().find(field.first) != nullptr;
    };
    if (slot.sample.fields().size() != first.size() || !std::ranges::all_of(first, in_slot)) {
      refuse_mismatch(
          slot, fmt::format(
                    "its fields are {}, not {}; a None gives no field, so Drop any that some lack",
                    slot.sample.fields().names(), first.names()));
    }
    *index++ = is_stand_in(&slot - slots_.data()) ? -1 : slot.item.index;
  }
  for (const auto& [name, field] : first) assembled_.batch.set(name, gather(name));
  assembled_.batch.set("index", {Kind::kArray, true, indices, {}});
}

BatchField BatchJob::gather(const std::string& name) {
  // An empty list does not show what kind of list it is.
  const auto is_blank = [](const LazyField& field) {
    return !field.is_stacked() && !field.padding && field.field.array.size() == 0;
  };
  const auto nonblank = std::ranges::find_if(
      slots_, [&](const Slot& slot) { return !is_blank(slot.sample.fields()[name]); });
  const LazyField& first =
      (nonblank != slots_.end() ? *nonblank : slots_.front()).sample.fields()[name];
  const Array& model = first.field.array;
  BatchField result{first.field.kind, first.is_stacked(), {}, {}, first.field.layout};
  for (const Slot& slot : slots_) {
    const LazyField& field = slot.sample.fields()[name];
    const Array& array = field.field.array;
    if (is_blank(field) && field.field.kind != result.kind && is_string_list(result.kind)) {
      result.items.push_back(pack_strings({}));
      continue;
    }
    if (field.field.kind != result.kind || field.is_stacked() != result.stacked) {
      refuse_mismatch(slot, fmt::format("its \"{}\" holds another kind of value", name));
    }
    const bool fits = result.stacked
                          ? array.dtype() == model.dtype() && array.shape() == model.shape()
                          : !first.padding || can_pad_together(first.field, field.field);
    if (!fits) {
      const bool paddable = result.stacked && can_pad_together(first.field, field.field);
      refuse_mismatch(
          slot, fmt::format("its \"{}\" is {}, not {}{}", name, describe(array), describe(model),
                            paddable ? fmt::format("; PadBatch(\"{}\") would pad it", name) : ""));
    }
    if (!result.stacked) result.items.push_back(array);
  }
  if (sink_->has_deferred(name)) {
    std::vector<Array> samples;
    samples.reserve(slots_.size());
    for (const Slot& slot : slots_) samples.push_back(slot.sample.fields()[name].field.array);
    sink_->assemble_deferred(name, result, first.padding, samples);
    return result;
  }
  if (first.padding) pad_and_stack(result, *first.padding);
  if (!first.is_stacked()) return result;

  const Stack* filled = stacks_.find(name);
  const bool usable =
      filled != nullptr && filled->dtype == model.dtype() && filled->item_shape == model.shape();
  const Stack stack = usable ? *filled : make_stack(name, model.dtype(), model.shape());
  for (int64_t slot = 0; slot < std::ssize(slots_); ++slot) {
    const Array& array = slots_[slot].sample.fields()[name].field.array;
    if (array.data() != stack.item(slot)) std::ranges::copy(array.bytes(), stack.item(slot));
  }
  Shape shape = model.shape();
  shape.insert(shape.begin(), std::ssize(slots_));
  result.array = Array(model.dtype(), std::move(shape), stack.memory);
  return result;
}

void BatchJob::refuse_mismatch(const Slot& slot, const std::string& difference) {
  const Source& source = context_->pipeline.source();
  const std::string other = source.name(slots_.front().item.index);
  throw DataError(assembled_.bad_samples.emplace_back(
      slot.item.index, source.name(slot.item.index),
      fmt::format("cannot be in one batch with {}: {}", other, difference)));
}

}  // namespace feedline
