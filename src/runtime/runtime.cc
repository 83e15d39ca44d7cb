#include "runtime/runtime.h"

#include "core/threads/interrupt.h"

namespace feedline {

Runtime::Runtime(const Pipeline& pipeline, const Settings& settings, Options options)
    : cache_(std::move(options.cache)) {
  const auto read_ahead =
      std::make_shared<ReadAhead>(settings.read_ahead, pipeline.source(), cache_.has_value());
  context_ = std::make_shared<PipelineContext>(
      PipelineContext{pipeline, std::move(options.busy), std::move(options.indexes), read_ahead,
                      ExecutorSet(pipeline, settings, options.is_forked, read_ahead)});
}

void Runtime::start(int threads, const StreamInfo& stream) {
  if (!scheduler_) context_->read_ahead->set_workers(threads);
  for (const auto& executor : executors().all()) executor->start(stream);
  if (!context_->reader) {
    context_->reader = std::make_unique<SampleReader>(context_->pipeline, cache_);
  }
  if (!scheduler_) scheduler_ = std::make_unique<Scheduler>(threads, *context_);
}

void Runtime::stop(std::optional<Clock::duration> timeout) {
  if (is_stopped_.exchange(true)) return;
  // The workers end first, so that they give no task to an executor that has stopped.
  if (scheduler_) scheduler_->stop(timeout);
  for (const auto& executor : executors().all()) executor->stop();
  context_->read_ahead->stop_fetchers(timeout);
}

void Runtime::submit(const std::shared_ptr<Job>& job) {
  scheduler_->submit(job);
  executors().first().submit(job);
}

void Runtime::run(const std::shared_ptr<Job>& job) {
  if (job->size() == 0) return;
  submit(job);
  try {
    while (!job->done()) {
      if (is_stopped_) throw Error("Loader: it is closed");
      check_interrupt();
      scheduler_->wait(*job, false, std::chrono::milliseconds(50));
    }
  } catch (...) {
    job->cancel();
    throw;
  }
}

}  // namespace feedline
