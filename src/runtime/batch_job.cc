#include "runtime/batch_job.h"

#include <algorithm>

#include "backends/reference/reference.h"
#include "core/fail.h"

namespace feedline {

BatchJob::BatchJob(std::shared_ptr<const PipelineContext> context, Options options)
    : Job(std::move(context), options.samples + options.padding),
      options_(std::move(options)),
      sink_(std::make_unique<HostSink>(options_.buffers)),
      substitutions_(slots_.size()) {}

void BatchJob::cancel() {
  Job::cancel();
  sink_->cancel();
}

Batch& BatchJob::result() {
  if (failure_) std::rethrow_exception(failure_);
  return sink_->result();
}

void BatchJob::substitute(int64_t slot, const DataError& cause) {
  WorkItem& item = slots_[slot].item;
  Substitution& substitution = substitutions_[slot];
  const std::string name = context_->pipeline.source().name(item.index);
  // A bad stand-in is not reported here, but by the batch that has it as a sample of its own.
  if (!is_stand_in(slot)) {
    substitution.error = std::make_unique<DataError>(item.index, name, cause.reason());
  }
  if (slot < options_.samples && options_.on_error == OnError::kRaise) {
    throw DataError(item.index, name, cause.reason());
  }
  if (substitution.count == kMaxSubstitutes) {
    throw DataError(item.index, name,
                    fmt::format("{} (and the {} samples tried before it were bad too)",
                                cause.reason(), kMaxSubstitutes));
  }
  item = substitute_item(slot, substitution.count++);
}

void BatchJob::complete(int64_t slot, Backend& backend) {
  LazySample& fields = slots_[slot].sample.fields();
  Pipeline::check_fields(fields);
  slots_[slot].fell_back |= !sink_->defer(slot, fields, backend);
  const bool has_fields = fields.size() > 0;
  slots_[slot].bytes = stacks_for(fields).store(slot, fields, backend);
  slots_[slot].is_in_stacks = has_fields && fields.size() == 0;
}

void BatchJob::finish(Backend& backend) {
  const bool offloads = std::ranges::any_of(context_->executors.segments(), &SegmentPlan::executor);
  try {
    for (const Substitution& substitution : substitutions_) {
      if (substitution.error) assembled_.bad_samples.push_back(*substitution.error);
    }
    const Slot* failed = nullptr;
    for (int64_t number = 0; number < size(); ++number) {
      const Slot& slot = slots_[number];
      if (slot.failure && failed == nullptr) failed = &slot;
      if (number >= options_.samples) continue;
      counts_ += slot.counts;
      if (offloads) ++(slot.fell_back ? counts_.fallbacks : counts_.offloaded);
    }
    if (!offloads) counts_.offloaded = counts_.supplied_samples - counts_.fallbacks;
    if (failed != nullptr) std::rethrow_exception(failed->failure);
    Clock::time_point since = Clock::now();
    assemble();
    // Batch operators draw with the key of the first slot.
    const auto steps = [context = context_, key = slots_.front().item.key](Batch& batch,
                                                                           Backend& where) {
      context->pipeline.steps().apply_to_batch(batch, {key, where});
    };
    sink_->deliver(assembled_, steps, backend);
    context_->busy->add(Activity::kBatch, since);
  } catch (...) {
    failure_ = std::current_exception();
    assembled_.batch = {};
    sink_->fail();
  }
  substitutions_.clear();
  stacks_ = {};
}

void BatchJob::supply_batch(AssembledBatch assembled) {
  assembled_ = std::move(assembled);
  counts_.supplied_batches = 1;
  reference::ReferenceBackend unused;
  sink_->deliver(assembled_, nullptr, unused);
  done_ = true;
  queue_->wake(Wake::kConsumer);
}

}  // namespace feedline
