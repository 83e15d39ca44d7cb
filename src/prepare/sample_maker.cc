#include "prepare/sample_maker.h"

#include <algorithm>

#include "core/fail.h"
#include "core/hash.h"
#include "core/text.h"
#include "ops/partial_sample.h"
#include "ops/step_identity.h"
#include "pipeline/sample_runner.h"
#include "prepare/field_record.h"
#include "prepare/record_keys.h"
#include "prepare/unpacked_record.h"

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

example::Writer begin_record(int64_t index) {
  example::Writer record;
  record.add_integer(record_key::kIndex, index);
  return record;
}

}  // namespace

SampleMaker::SampleMaker(const Source& source, const Prefix& prefix, bool may_unpack)
    : source_(source), prefix_(prefix), may_unpack_(may_unpack), sequence_(prefix.steps) {
  for (const Op& step : prefix.steps) {
    steps_.push_back(identity_of(step));
    if (holds_function(steps_.back())) last_function_ = steps_.size();
  }
}

bool stores_only_decoding(const Prefix& prefix) {
  return prefix.worth_keeping == 1 && prefix.steps.front().implementation().name() == "DecodeImage";
}

bool SampleMaker::unpacks_jpegs() const { return may_unpack_ && stores_only_decoding(prefix_); }

SampleMaker::Made SampleMaker::make(int64_t index, Backend& backend) const {
  Made made;
  try {
    fill(made, index, backend);
  } catch (const DataError& error) {
    made.is_from_lossy = false;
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

  const bool is_lossy =
      std::ranges::any_of(raw, [](const auto& entry) { return is_lossy_clip(entry.second); });
  const auto start = [&] { return SampleRunner(sequence_, {mutable_copy(make_lazy(raw))}); };
  SampleRunner sample = start();
  sample.expect_lossy_seek(is_lossy && prefix_.is_cropped_later);
  size_t kept = 0;  // The most steps whose result can be stored without changing a batch.
  for (size_t done = 1; done <= prefix_.worth_keeping; ++done) {
    sample.run_to(done, backend);
    if (!sample.can_compute_early()) continue;
    kept = done;
    made.is_from_lossy = is_lossy && has_pending_audio(sample.fields());
  }
  if (kept < last_function_) {
    fail<ConfigError>(
        "prepare: {} must stay undecoded, or a later resize or crop would give other values, and "
        "so {} cannot run ahead of time; put that step before the decoder",
        source_.name(index), describe_step(steps_[last_function_ - 1]));
  }
  const std::optional<UnpackedField> unpacked =
      unpacks_jpegs() ? unpack_pending_jpeg(sample.fields(), backend) : std::nullopt;
  // Compute the whole prefix, even the steps that will not be stored, to find any damage now.
  sample.compute(backend);
  made.output = digest(sample.fields());
  SampleRunner(sample).run(backend);

  made.is_held_back = kept < prefix_.worth_keeping && !unpacked;
  if (unpacked) kept = 0;
  if (kept < prefix_.worth_keeping) {
    sample = start();
    sample.run_to(kept, backend);
    sample.compute(backend);
  }
  if (unpacked) {
    LazyField& lazy = sample.fields()[unpacked->name];
    lazy.field.array = unpacked->file;
    lazy.is_unpacked = true;
  }
  made.output_bytes = bytes_in(sample.fields());
  example::Writer record = begin_record(index);
  record.add_integer(record_key::kSteps, static_cast<int64_t>(kept));
  write_fields(sample.fields(), record);
  if (unpacked) {
    made.head_bytes = finish_with_unpacked(record, *unpacked, made.record);
  } else {
    made.record = record.finish();
  }
}

}  // namespace feedline
