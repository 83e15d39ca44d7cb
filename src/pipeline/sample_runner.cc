#include "pipeline/sample_runner.h"

#include <algorithm>

#include "ops/audio/audio_operator.h"
#include "ops/detection/points.h"

namespace feedline {

SampleRunner SampleRunner::clone() const {
  SampleRunner copy = *this;
  copy.fields() = mutable_copy(std::move(copy.fields()));
  return copy;
}

void SampleRunner::run_to(size_t end, Backend& backend, const StepOptions& options) {
  if (end <= sample_.steps) return;
  Context context(key_, backend, options.assumed_headers);
  context.on_gpu = options.on_gpu;
  context.current_step = options.current_step;
  try {
    steps_->apply(sample_.fields, context, sample_.steps, end);
  } catch (const ConfigError& error) {
    if (options.assumed_headers != nullptr) throw;
    // The dry run found no fault with the pipeline, so this sample must have unexpected fields.
    throw DataError(error.what());
  }
  sample_.steps = end;
}

SampleRunner& SampleRunner::run(Backend& backend, const StepOptions& options) {
  run_to(steps_->size(), backend, options);
  return *this;
}

void SampleRunner::compute(Backend& backend) {
  for (auto& [name, field] : sample_.fields) field.compute(backend);
}

bool SampleRunner::can_compute_early() const {
  return !awaits_resampling(fields()) && !(expects_lossy_seek_ && has_pending_audio(fields()));
}

int64_t bytes_in(const LazySample& sample) {
  size_t bytes = 0;
  for (const auto& [name, lazy] : sample) bytes += lazy.field.array.byte_size();
  return static_cast<int64_t>(bytes);
}

LazySample make_lazy(Sample sample) {
  LazySample fields;
  fields.reserve(sample.size());
  for (auto& [name, field] : sample) {
    const bool uniform = field.uniform;
    LazyField lazy{.field = std::move(field), .fixed_size = uniform};
    recognize_audio(name, lazy);
    fields.set(name, std::move(lazy));
  }
  list_box_fields(fields);
  return fields;
}

}  // namespace feedline
