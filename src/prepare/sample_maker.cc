#include "prepare/sample_maker.h"

#include <algorithm>

#include "core/fail.h"
#include "core/hash.h"
#include "core/text.h"
#include "pipeline/pipeline.h"
#include "prepare/field_record.h"
#include "prepare/record_keys.h"

namespace feedline {
namespace {

const Array& array_of(const Field& field) { return field.array; }
const Array& array_of(const LazyField& lazy) { return lazy.field.array; }

template <typename Fields>
uint64_t digest(const Fields& sample) {
  uint64_t result = 0;
  for (const auto& [name, value] : sample) {
    const Array& array = array_of(value);
    result = hash(dtype_name(array.dtype()), hash(name, result));
    result = hash(as_text(array), hash(array.shape(), result));
  }
  return result;
}

template <typename Fields>
int64_t bytes_in(const Fields& sample) {
  size_t bytes = 0;
  for (const auto& [name, value] : sample) bytes += array_of(value).byte_size();
  return static_cast<int64_t>(bytes);
}

bool may_seek(const Sample& raw, const LazySample& sample) {
  return has_pending_audio(sample) &&
         std::ranges::any_of(raw, [](const auto& entry) { return is_lossy_clip(entry.second); });
}

LazySample begin_with_copy(const Sample& raw) { return mutable_copy(Pipeline::begin(raw)); }

void compute(LazySample& sample, Backend& backend) {
  for (auto& [name, lazy] : sample) lazy.compute(backend);
}

example::Writer begin_record(int64_t index) {
  example::Writer record;
  record.add_integer(record_key::kIndex, index);
  return record;
}

}  // namespace

SampleMaker::SampleMaker(const Source& source, const Prefix& prefix)
    : source_(source), prefix_(prefix) {
  for (const Op& step : prefix.steps) {
    steps_.push_back(identity_of(step));
    if (holds_function(steps_.back())) last_function_ = steps_.size();
  }
}

SampleMaker::Made SampleMaker::make(int64_t index, Backend& backend) const {
  Made made;
  try {
    fill(made, index, backend);
  } catch (const DataError& error) {
    made.error.emplace(index, source_.name(index), error.reason());
    example::Writer record = begin_record(index);
    record.add_string(record_key::kError, error.reason());
    made.record = record.finish();
  }
  return made;
}

uint64_t digest_of_input(const Source& source, int64_t index) {
  try {
    return digest(source.read(index));
  } catch (const DataError&) {
    return 0;
  }
}

void SampleMaker::fill(Made& made, int64_t index, Backend& backend) const {
  const Sample& raw = made.raw.emplace(source_.read(index));
  made.input = digest(raw);
  made.input_bytes = bytes_in(raw);

  LazySample sample = begin_with_copy(raw);
  size_t kept = 0;  // The last place where stopping changes nothing.
  bool is_from_lossy = false;
  for (size_t done = 1; done <= prefix_.worth_keeping; ++done) {
    apply_step(prefix_.steps[done - 1], sample, backend);
    const bool seeks = may_seek(raw, sample);
    if (awaits_resampling(sample) || (seeks && prefix_.is_cropped_later)) continue;
    kept = done;
    is_from_lossy = seeks;
  }
  if (kept < last_function_) {
    fail<ConfigError>(
        "prepare: {} must stay undecoded, or a later resize or crop would give other values, and "
        "so {} cannot run ahead of time; put that step before the decoder",
        source_.name(index), describe_step(steps_[last_function_ - 1]));
  }
  compute(sample, backend);  // Even if it is held back, to find damage.
  made.output = digest(sample);
  LazySample converted = sample;
  for (const Op& step : std::span(prefix_.steps).subspan(prefix_.worth_keeping)) {
    apply_step(step, converted, backend);
  }

  made.is_held_back = kept < prefix_.worth_keeping;
  made.is_from_lossy = is_from_lossy;
  if (made.is_held_back) sample = first_steps(raw, kept, backend);
  made.output_bytes = bytes_in(sample);
  example::Writer record = begin_record(index);
  record.add_integer(record_key::kSteps, static_cast<int64_t>(kept));
  write_fields(sample, record);
  made.record = record.finish();
}

LazySample SampleMaker::first_steps(const Sample& raw, size_t count, Backend& backend) const {
  LazySample sample = begin_with_copy(raw);
  for (const Op& step : std::span(prefix_.steps).first(count)) apply_step(step, sample, backend);
  compute(sample, backend);
  return sample;
}

}  // namespace feedline
