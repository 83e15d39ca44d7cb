// The half of BatchJob that puts samples together.

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"
#include "core/hash.h"
#include "ops/detection/objects.h"
#include "runtime/batch_job.h"
#include "runtime/padding.h"

namespace feedline {
namespace {

std::string describe(const Array& array) {
  return fmt::format("{} ({})", dtype_name(array.dtype()), fmt::join(array.shape(), ", "));
}

void leave_as_it_is(Batch& /*batch*/, Backend& /*mixer*/) {}

}  // namespace

BatchJob::Stack BatchJob::make_stack(std::string_view field, DType dtype,
                                     const Shape& item_shape) const {
  const size_t item_bytes = Array(dtype, item_shape, nullptr).byte_size();
  // A partial batch takes a full one's buffer, so that the pool has one size to keep.
  const int64_t capacity =
      std::max(std::ssize(slots_), std::min(share_.full_size, share_.pool.size));
  size_t bytes = 0;
  if (__builtin_mul_overflow(item_bytes, capacity, &bytes)) throw std::bad_alloc();
  std::shared_ptr<void> memory = outlet_ ? outlet_->reserve(bytes) : nullptr;
  if (!memory) memory = batching_.buffers->acquire(bytes, hash(field));
  return {dtype, item_shape, item_bytes, std::move(memory)};
}

// The first sample to get here gives the stack its shape. One that differs gets no place in it.
std::shared_ptr<void> BatchJob::place_in_stack(const std::string& field, const LazyField& lazy,
                                               int64_t slot) {
  const Shape shape = lazy.shape();
  const std::scoped_lock lock(stacks_mutex_);
  if (stacks_.find(field) == nullptr) stacks_.set(field, make_stack(field, lazy.dtype(), shape));
  const Stack& stack = stacks_[field];
  if (stack.dtype != lazy.dtype() || stack.item_shape != shape) return nullptr;
  return {stack.memory, stack.item(slot)};
}

void BatchJob::finish(Backend& backend) {
  const bool offloads = workshop_->devices.has_errands() || workshop_->devices.has_tail();
  try {
    for (const Member& member : members_) {
      if (member.error) made_.bad_samples.push_back(*member.error);
    }
    for (const Slot& slot : std::span(slots_).first(share_.samples)) {
      counts_ += slot.counts;
      if (offloads) ++(slot.fell_back ? counts_.fallbacks : counts_.offloaded);
    }
    if (!offloads) counts_.offloaded = counts_.remote_samples - counts_.fallbacks;
    for (const Slot& slot : slots_) {
      if (slot.failure) std::rethrow_exception(slot.failure);
    }
    Clock::time_point since = Clock::now();
    assemble();
    mix_and_send(backend);
    workshop_->busy->book(Activity::kBatch, since);
  } catch (...) {
    failure_ = std::current_exception();
    if (ticket_) ticket_->close();
    made_.batch = {};
    if (outlet_) outlet_->give_up();
  }
  outlet_ = nullptr;
  members_ = {};
  stacks_ = {};
}

void BatchJob::mix_and_send(Backend& backend) {
  // A rank with nothing but padding still needs a position of its own.
  const int64_t first = share_.samples > 0 ? share_.first_position : share_.first_padding_position;
  const auto mix = [workshop = workshop_, key = key_at(first)](Batch& batch, Backend& mixer) {
    workshop->pipeline.finish(batch, key, mixer);
  };
  if (ticket_ && !batching_.shares) {
    ticket_->send({std::move(made_.batch), std::move(gpu_items_), mix});
  } else {
    mix(made_.batch, backend);
    if (outlet_) outlet_->take(made_);
    if (ticket_) ticket_->send({std::move(made_.batch), {}, leave_as_it_is});
  }
}

void BatchJob::supply(MadeBatch made) {
  made_ = std::move(made);
  counts_.shared_batches = 1;
  if (ticket_) ticket_->send({std::move(made_.batch), {}, leave_as_it_is});
  done_ = true;
  queue_->wake(Wake::kConsumer);
}

void BatchJob::assemble() {
  // A dataset may leave out the boxes and labels of an image that has no objects.
  const auto model = std::ranges::find_if(slots_, has_objects, &Slot::fields);
  if (model != slots_.end()) {
    for (Slot& slot : slots_) add_empty_objects(slot.fields, model->fields);
  }
  const LazySample& first = slots_.front().fields;
  const Array indices(DType::kInt64, {std::ssize(slots_)});
  auto* index = indices.data<int64_t>();
  for (const Slot& slot : slots_) {
    const auto in_slot = [&](const auto& field) {
      return slot.fields.find(field.first) != nullptr;
    };
    if (slot.fields.size() != first.size() || !std::ranges::all_of(first, in_slot)) {
      refuse_mismatch(
          slot, fmt::format(
                    "its fields are {}, not {}; a None gives no field, so Drop any that some lack",
                    slot.fields.names(), first.names()));
    }
    *index++ = stands_in(&slot - slots_.data()) ? -1 : slot.source_index;
  }
  for (const auto& [name, lazy] : first) made_.batch.set(name, gather(name));
  made_.batch.set("index", {Kind::kArray, true, indices, {}});
}

BatchField BatchJob::gather(const std::string& name) {
  // An empty list does not show what kind of list it is.
  const auto is_blank = [](const LazyField& lazy) {
    return !lazy.is_stacked() && !lazy.padding && lazy.field.array.size() == 0;
  };
  const auto telling =
      std::ranges::find_if(slots_, [&](const Slot& slot) { return !is_blank(slot.fields[name]); });
  const LazyField& first = (telling != slots_.end() ? *telling : slots_.front()).fields[name];
  const Array& model = first.field.array;
  BatchField result{first.field.kind, first.is_stacked(), {}, {}, first.field.layout};
  for (const Slot& slot : slots_) {
    const LazyField& lazy = slot.fields[name];
    const Array& array = lazy.field.array;
    if (is_blank(lazy) && lazy.field.kind != result.kind && is_string_list(result.kind)) {
      result.items.push_back(pack_strings({}));
      continue;
    }
    if (lazy.field.kind != result.kind || lazy.is_stacked() != result.stacked) {
      refuse_mismatch(slot, fmt::format("its \"{}\" holds another kind of value", name));
    }
    const bool fits = result.stacked
                          ? array.dtype() == model.dtype() && array.shape() == model.shape()
                          : !first.padding || can_pad_together(first.field, lazy.field);
    if (!fits) {
      const bool paddable = result.stacked && can_pad_together(first.field, lazy.field);
      refuse_mismatch(
          slot, fmt::format("its \"{}\" is {}, not {}{}", name, describe(array), describe(model),
                            paddable ? fmt::format("; PadBatch(\"{}\") would pad it", name) : ""));
    }
    if (!result.stacked) result.items.push_back(array);
  }
  const auto has_recipe = [&](const Member& member) {
    return member.recipes.find(name) != nullptr;
  };
  if (std::ranges::any_of(members_, has_recipe)) {
    consign(name, result, first);
    return result;
  }
  if (first.padding) pad_and_stack(result, *first.padding);
  if (!first.is_stacked()) return result;

  const Stack* filled = stacks_.find(name);
  const bool usable =
      filled != nullptr && filled->dtype == model.dtype() && filled->item_shape == model.shape();
  const Stack stack = usable ? *filled : make_stack(name, model.dtype(), model.shape());
  for (int64_t slot = 0; slot < std::ssize(slots_); ++slot) {
    const Array& array = slots_[slot].fields[name].field.array;
    if (array.data() != stack.item(slot)) std::ranges::copy(array.bytes(), stack.item(slot));
  }
  Shape shape = model.shape();
  shape.insert(shape.begin(), std::ssize(slots_));
  result.array = Array(model.dtype(), std::move(shape), stack.memory);
  return result;
}

// Leaves the field with only its types and shapes, and the GPU with all that fills it.
void BatchJob::consign(const std::string& name, BatchField& field, const LazyField& first) {
  Shape shape = first.padding ? padded_shape(field, *first.padding) : first.field.array.shape();
  std::vector<cuda::Item> items;
  for (Slot& slot : slots_) {
    cuda::Item& item = items.emplace_back(cuda::Item{slot.fields[name].field.array, std::nullopt});
    if (cuda::Recipe* recipe = members_[&slot - slots_.data()].recipes.find(name))
      item.recipe = std::move(*recipe);
    if (!first.padding) continue;
    const size_t channels = channel_axis(field.kind, field.layout, shape);
    if (item.recipe) {
      cuda::pad(item, shape, channels, first.padding->fill);
    } else {
      item.values = pad(item.values, shape, channels, first.padding->fill);
    }
  }
  gpu_items_.set(name, std::move(items));
  if (!first.padding && !field.stacked) return;
  shape.insert(shape.begin(), std::ssize(slots_));
  field = {field.kind, true, Array(first.field.array.dtype(), shape, nullptr), {}, field.layout};
}

void BatchJob::refuse_mismatch(const Slot& slot, const std::string& difference) {
  const Source& source = workshop_->pipeline.source();
  const std::string other = source.name(slots_.front().source_index);
  throw DataError(made_.bad_samples.emplace_back(
      slot.source_index, source.name(slot.source_index),
      fmt::format("cannot be in one batch with {}: {}", other, difference)));
}

}  // namespace feedline
