// The part of BatchJob that puts samples together.

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"
#include "core/threads/shared_loop.h"
#include "ops/detection/objects.h"
#include "runtime/batch_job.h"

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
  if (std::ranges::all_of(slots_, [](const auto& slot) { return !slot || slot->is_in_stacks; })) {
    assembled_.batch = stacks_.to_batch(size());
  } else {
    assemble_from_slots();
  }
  assembled_.batch.set("index", {Kind::kArray, true, std::move(indices_), {}});
}

void BatchJob::assemble_from_slots() {
  for (int64_t number = 0; number < size(); ++number) {
    const bool is_freed = !slots_[number];
    Slot& slot = slot_at(number);
    if (is_freed) slot.item = item(number);
    if (is_freed || slot.is_in_stacks) slot.sample.fields() = stacks_.restore(number);
  }
  // A dataset may leave out the boxes and labels of an image that has no objects.
  const auto model = std::ranges::find_if(
      slots_, [](const auto& slot) { return has_objects(slot->sample.fields()); });
  if (model != slots_.end()) {
    for (const auto& slot : slots_)
      add_empty_objects(slot->sample.fields(), (*model)->sample.fields());
  }
  const LazySample& first = slots_.front()->sample.fields();
  // Each field of all samples, one field after another.
  std::vector<LazyField*> fields(first.size() * size());
  for (int64_t slot = 0; slot < size(); ++slot) {
    LazySample& sample = slots_[slot]->sample.fields();
    bool fits = sample.size() == first.size();
    for (int64_t at = 0; fits && at < std::ssize(first); ++at) {
      const std::string& name = first.begin()[at].first;
      LazySample::Entry& same_place = sample.begin()[at];
      LazyField*& field = fields[at * size() + slot];
      field = same_place.first == name ? &same_place.second : sample.find(name);
      fits = field != nullptr;
    }
    if (!fits) {
      refuse_mismatch(
          *slots_[slot],
          fmt::format(
              "its fields are {}, not {}; a None gives no field, so Drop any that some lack",
              sample.names(), first.names()));
    }
  }

  std::vector<RowWriter> writers;
  int64_t bytes = 0;
  assembled_.batch.reserve(first.size() + 1);
  for (int64_t at = 0; at < std::ssize(first); ++at) {
    const std::string& name = first.begin()[at].first;
    const size_t writers_before = writers.size();
    BatchField field = gather(name, std::span(fields).subspan(at * size(), size()), writers);
    if (writers.size() > writers_before) bytes += static_cast<int64_t>(field.array.byte_size());
    assembled_.batch.set(name, std::move(field));
  }
  // One loop writes the rows of all fields and frees the samples, so that idle workers share both.
  run_shared_loop(size(), bytes / size(), [&](int64_t begin, int64_t end) {
    for (int64_t slot = begin; slot < end; ++slot) {
      for (const RowWriter& write : writers) write(slot);
      slots_[slot] = nullptr;
    }
  });
}

BatchField BatchJob::gather(const std::string& name, std::span<LazyField* const> fields,
                            std::vector<RowWriter>& writers) {
  // An empty list does not show what kind of list it is.
  const auto is_blank = [](const LazyField* field) {
    return !field->is_stacked() && !field->padding && field->field.array.size() == 0;
  };
  const auto nonblank = std::ranges::find_if_not(fields, is_blank);
  const LazyField& first = nonblank != fields.end() ? **nonblank : *fields.front();
  const Array& model = first.field.array;
  BatchField result{first.field.kind, first.is_stacked(), {}, {}, first.field.layout};
  const auto is_blank_strings = [&](const LazyField* field) {
    return is_string_list(result.kind) && field->field.kind != result.kind && is_blank(field);
  };
  for (int64_t slot = 0; slot < size(); ++slot) {
    const LazyField& field = *fields[slot];
    const Array& array = field.field.array;
    if (is_blank_strings(&field)) continue;
    if (field.field.kind != result.kind || field.is_stacked() != result.stacked) {
      refuse_mismatch(*slots_[slot], fmt::format("its \"{}\" holds another kind of value", name));
    }
    const bool fits = result.stacked
                          ? array.dtype() == model.dtype() && array.shape() == model.shape()
                          : !first.padding || can_pad_together(first.field, field.field);
    if (!fits) {
      const bool paddable = result.stacked && can_pad_together(first.field, field.field);
      refuse_mismatch(
          *slots_[slot],
          fmt::format("its \"{}\" is {}, not {}{}", name, describe(array), describe(model),
                      paddable ? fmt::format("; PadBatch(\"{}\") would pad it", name) : ""));
    }
  }
  if (sink_->has_deferred(name)) {
    std::vector<Array> samples;
    samples.reserve(fields.size());
    for (const LazyField* field : fields) samples.push_back(field->field.array);
    if (!result.stacked) result.items = samples;
    sink_->assemble_deferred(name, result, first.padding, samples);
    return result;
  }
  if (!result.stacked) {
    result.items.reserve(fields.size());
    for (LazyField* field : fields) {
      result.items.push_back(is_blank_strings(field) ? pack_strings({})
                                                     : std::move(field->field.array));
    }
    if (first.padding) {
      writers.push_back(pad_and_stack(result, *first.padding, [&](size_t item_bytes) {
        return allocate_stack(name, item_bytes);
      }));
    }
    return result;
  }

  const size_t item_bytes = model.byte_size();
  const std::shared_ptr<void> memory = stacks_.find(name, model);
  result.array = stack_of(model, size(), memory ? memory : allocate_stack(name, item_bytes));
  const auto row_of = [rows = result.array.data<char>(), item_bytes](int64_t slot) {
    return rows + slot * item_bytes;
  };
  const auto is_in_row = [=](int64_t slot) {
    return fields[slot]->field.array.data() == row_of(slot);
  };
  bool is_complete = true;
  for (int64_t slot = 0; slot < size(); ++slot) is_complete &= is_in_row(slot);
  if (!is_complete) {
    writers.emplace_back([=](int64_t slot) {
      if (!is_in_row(slot)) std::ranges::copy(fields[slot]->field.array.bytes(), row_of(slot));
    });
  }
  return result;
}

void BatchJob::refuse_mismatch(const Slot& slot, const std::string& difference) {
  const Source& source = context_->pipeline.source();
  const std::string other = source.name(slots_.front()->item.index);
  throw DataError(assembled_.bad_samples.emplace_back(
      slot.item.index, source.name(slot.item.index),
      fmt::format("cannot be in one batch with {}: {}", other, difference)));
}

}  // namespace feedline
