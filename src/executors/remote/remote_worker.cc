#include "executors/remote/remote_worker.h"

#include "executors/remote/messages.h"
#include "pipeline/index_location.h"

namespace feedline {
namespace {

/// The samples of one request. It replaces no bad sample, since the trainer decides about those.
class RequestJob final : public Job {
 public:
  RequestJob(std::shared_ptr<const PipelineContext> context, std::vector<WorkItem> items)
      : Job(std::move(context), std::ssize(items)),
        items_(std::move(items)),
        outcomes_(items_.size()) {}

  WorkItem item(int64_t slot) const override { return items_[slot]; }
  /// Valid once the job is done.
  std::vector<Outcome>& outcomes() { return outcomes_; }

 private:
  void complete(int64_t number, Backend& backend) override {
    Slot& slot = slot_at(number);
    if (!slot.sample.can_compute_early()) return;
    const Pipeline& pipeline = context_->pipeline;
    const std::optional<RemoteSplit>& split = pipeline.split();
    const bool may_need_only_part =
        split && split->is_cropped_later && has_pending_audio(slot.sample.fields());
    try {
      outcomes_[number] = compute_outcome(pipeline.take(std::move(slot.sample)), backend);
    } catch (const DataError&) {
      if (!may_need_only_part) throw;
    }
    outcomes_[number].counts = slot.counts;
    outcomes_[number].counts.fallbacks = slot.fell_back ? 1 : 0;
  }

  void finish(Backend& /*backend*/) override {
    for (int64_t slot = 0; slot < size(); ++slot) {
      try {
        if (slot_at(slot).failure) std::rethrow_exception(slot_at(slot).failure);
      } catch (const std::bad_alloc&) {
        outcomes_[slot] = {.kind = Outcome::Kind::kDeclined};  // The trainer may have more memory.
      } catch (const std::exception& error) {
        outcomes_[slot] = {.kind = Outcome::Kind::kFailed, .reason = error.what()};
      }
    }
  }

  std::vector<WorkItem> items_;
  std::vector<Outcome> outcomes_;
};

}  // namespace

RemoteWorker::RemoteWorker(SourcePtr source, std::vector<Op> ops, const Settings& settings) {
  const Pipeline pipeline(std::move(source), std::move(ops), Pipeline::Side::kWorker);
  // Batches are the trainer's business.
  Settings own = settings;
  own.device = "cpu";
  own.share.clear();
  Runtime::Options options{
      .indexes = std::make_shared<IndexStore>(index_location(pipeline.source(), own.index_file))};
  if (own.cache) options.cache.emplace(*own.cache, pipeline);
  runtime_ = std::make_unique<Runtime>(pipeline, own, std::move(options));
  const int threads = own.threads.value_or(1);
  runtime_->start(threads);
  least_request_ = int64_t{2} * threads + runtime_->executors().lookahead().samples / 2;
}

Array RemoteWorker::answer(Array request) {
  const std::shared_ptr<const PipelineContext> context = runtime_->context();
  const auto job = std::make_shared<RequestJob>(
      context, unpack_request(std::move(request), context->pipeline.source().size()));
  runtime_->run(job);
  const auto mean_since_last = [&](std::atomic<double>& reported, Activity one, Activity other) {
    const double total = context->busy->seconds(one) + context->busy->seconds(other);
    const std::chrono::duration<double> spent(total - reported.exchange(total));
    return std::chrono::duration_cast<Clock::duration>(spent / std::max<int64_t>(job->size(), 1));
  };
  const WorkTimes times{mean_since_last(reported_reading_, Activity::kRead, Activity::kFetch),
                        mean_since_last(reported_steps_, Activity::kOperators, Activity::kPixels)};
  for (Outcome& outcome : job->outcomes()) outcome.times = times;
  return pack_reply(job->outcomes());
}

}  // namespace feedline
