#include "engine/batch_job.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"
#include "core/hash.h"
#include "engine/padding.h"

namespace feedline {
namespace {

// With nine samples in ten bad, about one position in a thousand runs out.
constexpr int kMaxSubstitutes = 64;

std::string describe(const Array& array) {
  return fmt::format("{} ({})", dtype_name(array.dtype()), fmt::join(array.shape(), ", "));
}

}  // namespace

BatchJob::BatchJob(std::shared_ptr<const Workshop> workshop, std::shared_ptr<const Order> order,
                   Share share)
    : workshop_(std::move(workshop)),
      order_(std::move(order)),
      share_(std::move(share)),
      slots_(share_.samples + share_.padding),
      unfinished_(std::ssize(slots_)) {}

bool BatchJob::work(Backend& backend) {
  for (int64_t slot = next_slot_++; slot < std::ssize(slots_); slot = next_slot_++) {
    try {
      fill_slot(slot, backend);
    } catch (...) {
      slots_[slot].failure = std::current_exception();
    }
    if (--unfinished_ == 0) {
      finish(backend);
      return true;
    }
  }
  return false;
}

Batch& BatchJob::result() {
  if (failure_) std::rethrow_exception(failure_);
  return batch_;
}

void BatchJob::fill_slot(int64_t slot, Backend& backend) {
  const bool padding = slot >= share_.samples;
  const Cursor place{share_.before.epoch,
                     padding ? share_.first_padding_position + slot - share_.samples
                             : share_.first_position + slot * share_.stride};
  const Pipeline& pipeline = workshop_->pipeline;
  static const uint64_t kStream = hash("substitute");
  Random substitutes(pipeline.seed(), kStream, place.epoch, place.position);

  Slot& out = slots_[slot];
  out.source_index = (*order_)[share_.origin(place.position)];
  out.stands_in = padding;
  for (int tried = 0;; ++tried) {
    try {
      out.fields = prepare(slot, out.source_index, place, backend);
      return;
    } catch (const DataError& cause) {
      const std::string name = pipeline.source().name(out.source_index);
      // A bad stand-in is reported where its own position comes up.
      if (!out.stands_in) out.error.emplace(out.source_index, name, cause.reason());
      if (!padding && workshop_->on_error == OnError::kRaise) {
        throw DataError(out.source_index, name, cause.reason());
      }
      if (tried == kMaxSubstitutes) {
        throw DataError(out.source_index, name,
                        fmt::format("{} (and the {} samples tried before it were bad too)",
                                    cause.reason(), kMaxSubstitutes));
      }
    }
    // From the epoch's order, so that what a sampler leaves out stays out.
    // The batch's own bucket comes first, but may have no good sample.
    const Run pool = tried < kMaxSubstitutes / 2 ? share_.peers : Run{0, order_->size()};
    out.source_index = (*order_)[pool.first + substitutes.below(pool.size)];
    out.stands_in = true;
  }
}

DraftSample BatchJob::prepare(int64_t slot, int64_t index, Cursor place, Backend& backend) {
  BusyTime& busy = *workshop_->busy;
  Clock::time_point since = Clock::now();
  Sample sample = workshop_->pipeline.source().read(index);
  busy.book(Activity::kRead, since);
  DraftSample drafts = workshop_->pipeline.draft(std::move(sample), place, backend);
  busy.book(Activity::kOperators, since);
  for (auto& [name, draft] : drafts) {
    if (draft.chain) {
      draft.compute(backend,
                    draft.is_stacked() ? place_in_stack(name, *draft.chain, slot) : nullptr);
    }
    bytes_ += static_cast<int64_t>(draft.field.array.byte_size());
  }
  busy.book(Activity::kPixels, since);
  return drafts;
}

BatchJob::Stack BatchJob::make_stack(std::string_view field, DType dtype,
                                     const Shape& item_shape) const {
  const size_t item_bytes = Array(dtype, item_shape, nullptr).byte_size();
  // A partial batch takes a full one's buffer, so that the pool has one size to keep.
  const int64_t capacity =
      std::max(std::ssize(slots_), std::min(share_.full_size, share_.peers.size));
  size_t bytes = 0;
  if (__builtin_mul_overflow(item_bytes, capacity, &bytes)) throw std::bad_alloc();
  return {dtype, item_shape, item_bytes, workshop_->buffers->acquire(bytes, hash(field))};
}

// The first sample to get here gives the stack its shape. One that differs gets no place in it.
std::shared_ptr<void> BatchJob::place_in_stack(const std::string& field, const Chain& chain,
                                               int64_t slot) {
  const Shape shape = chain.shape();
  const std::scoped_lock lock(stacks_mutex_);
  if (stacks_.find(field) == nullptr)
    stacks_.set(field, make_stack(field, chain.type().dtype, shape));
  const Stack& stack = stacks_[field];
  if (stack.dtype != chain.type().dtype || stack.item_shape != shape) return nullptr;
  return {stack.memory, stack.item(slot)};
}

void BatchJob::finish(Backend& backend) {
  try {
    for (const Slot& slot : slots_) {
      if (slot.error) bad_samples_.push_back(*slot.error);
    }
    for (const Slot& slot : slots_) {
      if (slot.failure) std::rethrow_exception(slot.failure);
    }
    assemble();
    Clock::time_point since = Clock::now();
    // A rank with nothing but padding still needs a position of its own.
    const int64_t first =
        share_.samples > 0 ? share_.first_position : share_.first_padding_position;
    workshop_->pipeline.finish(batch_, {share_.before.epoch, first}, backend);
    workshop_->busy->book(Activity::kPixels, since);
  } catch (...) {
    failure_ = std::current_exception();
  }
  for (Slot& slot : slots_) slot = {};
  stacks_ = {};
  done_ = true;
}

void BatchJob::assemble() {
  const DraftSample& first = slots_.front().fields;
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
    *index++ = slot.stands_in ? -1 : slot.source_index;
  }
  for (const auto& [name, draft] : first) batch_.set(name, gather(name));
  batch_.set("index", {Kind::kArray, true, indices, {}});
}

BatchField BatchJob::gather(const std::string& name) {
  // An empty list does not show what kind of list it is.
  const auto is_blank = [](const Draft& draft) {
    return !draft.is_stacked() && !draft.padding && draft.field.array.size() == 0;
  };
  const auto telling =
      std::ranges::find_if(slots_, [&](const Slot& slot) { return !is_blank(slot.fields[name]); });
  const Draft& first = (telling != slots_.end() ? *telling : slots_.front()).fields[name];
  const Array& model = first.field.array;
  BatchField result{first.field.kind, first.is_stacked(), {}, {}, first.field.layout};
  for (const Slot& slot : slots_) {
    const Draft& draft = slot.fields[name];
    const Array& array = draft.field.array;
    if (is_blank(draft) && draft.field.kind != result.kind &&
        (result.kind == Kind::kBytesList || result.kind == Kind::kTextList)) {
      result.items.push_back(pack_strings({}));
      continue;
    }
    if (draft.field.kind != result.kind || draft.is_stacked() != result.stacked) {
      refuse_mismatch(slot, fmt::format("its \"{}\" holds another kind of value", name));
    }
    const bool fits = result.stacked
                          ? array.dtype() == model.dtype() && array.shape() == model.shape()
                          : !first.padding || can_pad_together(first.field, draft.field);
    if (!fits) {
      const bool paddable = result.stacked && can_pad_together(first.field, draft.field);
      refuse_mismatch(
          slot, fmt::format("its \"{}\" is {}, not {}{}", name, describe(array), describe(model),
                            paddable ? fmt::format("; PadBatch(\"{}\") would pad it", name) : ""));
    }
    if (!result.stacked) result.items.push_back(array);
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

void BatchJob::refuse_mismatch(const Slot& slot, const std::string& difference) {
  const Source& source = workshop_->pipeline.source();
  const std::string other = source.name(slots_.front().source_index);
  throw DataError(bad_samples_.emplace_back(
      slot.source_index, source.name(slot.source_index),
      fmt::format("cannot be in one batch with {}: {}", other, difference)));
}

}  // namespace feedline
