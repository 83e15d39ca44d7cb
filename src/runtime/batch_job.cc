#include "runtime/batch_job.h"

#include <algorithm>

#include "backends/reference/reference.h"
#include "core/fail.h"

namespace feedline {

BatchJob::BatchJob(std::shared_ptr<const PipelineContext> context, Options options)
    : Job(std::move(context), options.samples + options.padding),
      options_(std::move(options)),
      sink_(std::make_unique<HostSink>(options_.buffers)),
      offloads_(std::ranges::any_of(context_->executors.segments(), &SegmentPlan::executor)),
      indices_(DType::kInt64, {size()}) {}

void BatchJob::cancel() {
  Job::cancel();
  sink_->cancel();
}

Batch& BatchJob::result() {
  if (failure_) std::rethrow_exception(failure_);
  return sink_->result();
}

void BatchJob::report(const DataError& error, bool fails) {
  assembled_.bad_samples.push_back(error);
  if (fails && !reported_failure_) reported_failure_ = std::make_exception_ptr(error);
}

void BatchJob::substitute(int64_t slot, const DataError& cause) {
  Slot& state = slot_at(slot);
  WorkItem& item = state.item;
  const std::string name = context_->pipeline.source().name(item.index);
  // A bad stand-in is not reported here, but by the batch that has it as a sample of its own.
  if (!is_stand_in(slot)) {
    state.bad_sample = std::make_unique<DataError>(item.index, name, cause.reason());
  }
  if (slot < options_.samples && options_.on_error == OnError::kRaise) {
    throw DataError(item.index, name, cause.reason());
  }
  if (state.substitutes == kMaxSubstitutes) {
    throw DataError(item.index, name,
                    fmt::format("{} (and the {} samples tried before it were bad too)",
                                cause.reason(), kMaxSubstitutes));
  }
  item = substitute_item(slot, state.substitutes++);
}

void BatchJob::complete(int64_t slot, Backend& backend) {
  Slot& state = slot_at(slot);
  LazySample& fields = state.sample.fields();
  Pipeline::check_fields(fields);
  state.fell_back |= !sink_->defer(slot, fields, backend);
  const bool has_fields = fields.size() > 0;
  state.bytes = stacks_for(fields).store(slot, fields, backend);
  state.is_in_stacks = has_fields && fields.size() == 0;
}

// A slot is freed here if it has nothing more to tell, so that `finish` need not visit it.
void BatchJob::retire(int64_t number, SampleCounts& counts) {
  const Slot& slot = slot_at(number);
  indices_.data<int64_t>()[number] = is_stand_in(number) ? -1 : slot.item.index;
  if (number < options_.samples) {
    counts += slot.counts;
    if (offloads_) ++(slot.fell_back ? counts.fallbacks : counts.offloaded);
  }
  if (slot.is_in_stacks && !slot.failure && slot.substitutes == 0) slots_[number] = nullptr;
}

void BatchJob::finish(Backend& backend) {
  try {
    std::exception_ptr failure = reported_failure_;
    for (const std::unique_ptr<Slot>& slot : slots_) {
      if (!slot) continue;
      if (slot->bad_sample) assembled_.bad_samples.push_back(*slot->bad_sample);
      if (!failure) failure = slot->failure;
    }
    counts_ = retired_counts();
    if (!offloads_) counts_.offloaded = counts_.supplied_samples - counts_.fallbacks;
    if (failure) std::rethrow_exception(failure);
    Clock::time_point since = Clock::now();
    assemble();
    // Batch operators draw with the key of the first slot.
    const auto steps = [context = context_, key = item(0).key](Batch& batch, Backend& where) {
      context->pipeline.steps().apply_to_batch(batch, {key, where});
    };
    sink_->deliver(assembled_, steps, backend);
    context_->busy->add(Activity::kBatch, since);
  } catch (...) {
    failure_ = std::current_exception();
    assembled_.batch = {};
    sink_->fail();
  }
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
