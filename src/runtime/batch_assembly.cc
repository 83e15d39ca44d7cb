// The part of BatchJob that puts samples together.

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"
#include "core/threads/shared_loop.h"
#include "ops/detection/objects.h"
#include "runtime/batch_job.h"
#include "runtime/padding.h"

namespace feedline {
namespace {

std::string describe(const Array& array) {
  return fmt::format("{} ({})", dtype_name(array.dtype()), fmt::join(array.shape(), ", "));
}

}  // namespace

std::shared_ptr<void> BatchJob::allocate_stack(std::string_view field, size_t item_bytes) const {
  const int64_t capacity = std::max(size(), options_.capacity);
  size_t bytes = 0;
  if (__builtin_mul_overflow(item_bytes, capacity, &bytes)) throw std::bad_alloc();
  return sink_->allocate(field, bytes);
}

const Stacks& BatchJob::stacks_for(const LazySample& sample) {
  if (has_stacks_) return stacks_;
  const std::scoped_lock lock(stacks_mutex_);
  if (!has_stacks_) stacks_ = Stacks(sample, std::bind_front(&BatchJob::allocate_stack, this));
  has_stacks_ = true;
  return stacks_;
}

void BatchJob::assemble() {
  if (std::ranges::all_of(slots_, &Slot::is_in_stacks)) {
    assembled_.batch = stacks_.to_batch(size());
  } else {
    assemble_from_slots();
  }
  const Array indices(DType::kInt64, {size()});
  for (int64_t slot = 0; slot < size(); ++slot) {
    indices.data<int64_t>()[slot] = is_stand_in(slot) ? -1 : slots_[slot].item.index;
  }
  assembled_.batch.set("index", {Kind::kArray, true, indices, {}});
}

void BatchJob::assemble_from_slots() {
  for (int64_t slot = 0; slot < size(); ++slot) {
    if (slots_[slot].is_in_stacks) slots_[slot].sample.fields() = stacks_.restore(slot);
  }
  // A dataset may leave out the boxes and labels of an image that has no objects.
  const auto model = std::ranges::find_if(
      slots_, [](const Slot& slot) { return has_objects(slot.sample.fields()); });
  if (model != slots_.end()) {
    for (Slot& slot : slots_) add_empty_objects(slot.sample.fields(), model->sample.fields());
  }
  const LazySample& first = slots_.front().sample.fields();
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
  }
  for (const auto& [name, field] : first) assembled_.batch.set(name, gather(name));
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
  if (first.padding) {
    pad_and_stack(result, *first.padding,
                  [&](size_t item_bytes) { return allocate_stack(name, item_bytes); });
  }
  if (!first.is_stacked()) return result;

  const size_t item_bytes = model.byte_size();
  const std::shared_ptr<void> memory = stacks_.find(name, model);
  result.array = stack_of(model, size(), memory ? memory : allocate_stack(name, item_bytes));
  const auto copy_missing_rows = [&](int64_t begin, int64_t end) {
    for (int64_t slot = begin; slot < end; ++slot) {
      const Array& array = slots_[slot].sample.fields()[name].field.array;
      char* row = result.array.data<char>() + slot * item_bytes;
      if (array.data() != row) std::ranges::copy(array.bytes(), row);
    }
  };
  // In a stack that already exists, hardly any row is left to copy.
  run_shared_loop(size(), memory ? 0 : static_cast<int64_t>(item_bytes), copy_missing_rows);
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
