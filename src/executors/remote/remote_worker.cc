#include "executors/remote/remote_worker.h"

#include "executors/remote/messages.h"

namespace feedline {
namespace {

using namespace std::chrono_literals;

/// The samples of one request. The trainer decides what becomes of a bad one.
class RequestJob final : public Job {
 public:
  RequestJob(std::shared_ptr<const PipelineContext> workshop, std::vector<Pick> picks)
      : Job(std::move(workshop), std::ssize(picks)),
        picks_(std::move(picks)),
        outcomes_(picks_.size()) {}

  Pick pick(int64_t slot) const override { return picks_[slot]; }
  /// Once it is done.
  const std::vector<Outcome>& outcomes() const { return outcomes_; }

 private:
  DrawKey key_of(int64_t slot) const override { return picks_[slot].key; }

  void complete(int64_t slot, Backend& backend) override {
    Slot& sample = slots_[slot];
    if (awaits_resampling(sample.fields) ||
        (sample.is_from_lossy && has_pending_audio(sample.fields))) {
      return;
    }
    const Pipeline& pipeline = workshop_->pipeline;
    const size_t steps = std::max(pipeline.last_step(), sample.steps_done);
    const bool may_need_only_part = pipeline.is_cropped_later() && has_pending_audio(sample.fields);
    try {
      outcomes_[slot] =
          made({std::move(sample.fields), pipeline.prepared_steps() + steps}, backend);
    } catch (const DataError&) {
      if (!may_need_only_part) throw;
    }
    outcomes_[slot].counts = sample.counts;
    outcomes_[slot].counts.fallbacks = sample.fell_back ? 1 : 0;
  }

  void substitute(int64_t /*slot*/, const DataError& cause) override { throw DataError(cause); }

  void finish(Backend& /*backend*/) override {
    for (int64_t slot = 0; slot < size(); ++slot) {
      try {
        if (slots_[slot].failure) std::rethrow_exception(slots_[slot].failure);
      } catch (const std::exception& error) {
        outcomes_[slot] = {.kind = Outcome::Kind::kFailed, .reason = error.what()};
      }
    }
  }

  std::vector<Pick> picks_;
  std::vector<Outcome> outcomes_;
};

std::shared_ptr<const PipelineContext> make_workshop(SourcePtr source, std::vector<Op> ops,
                                                     Settings settings) {
  const Pipeline pipeline(std::move(source), std::move(ops), Pipeline::Side::kWorker);
  settings.device = "cpu";
  const Devices devices(pipeline.segments(), settings);
  devices.start();
  std::optional<CachePlan> cache;
  if (settings.cache) cache.emplace(*settings.cache, pipeline);
  return std::make_shared<PipelineContext>(PipelineContext{
      pipeline, std::make_shared<BusyTime>(),
      std::make_shared<IndexStore>(IndexStore::Location::from_environment()), devices,
      std::make_shared<SampleReader>(pipeline, cache),
      std::make_shared<ReadAhead>(settings.read_ahead, pipeline.source().reads_storage(),
                                  settings.threads.value_or(1))});
}

}  // namespace

RemoteWorker::RemoteWorker(SourcePtr source, std::vector<Op> ops, const Settings& settings)
    : workshop_(make_workshop(std::move(source), std::move(ops), settings)),
      scheduler_(settings.threads.value_or(1), workshop_->indexes) {}

Array RemoteWorker::answer(Array request) {
  const auto job = std::make_shared<RequestJob>(
      workshop_, unpack_request(std::move(request), workshop_->pipeline.source().size()));
  if (job->size() == 0) return pack_reply({});
  scheduler_.submit(job);
  workshop_->read_ahead->open(job);
  while (!job->done()) {
    if (is_closed_) throw Error("Ray: the worker is closed");
    scheduler_.wait(*job, false, 1s);
  }
  return pack_reply(job->outcomes());
}

int64_t RemoteWorker::least_request() const {
  return int64_t{2} * scheduler_.threads() + workshop_->devices.samples_ahead() / 2;
}

void RemoteWorker::close() {
  if (is_closed_.exchange(true)) return;
  scheduler_.stop(1s);
  workshop_->read_ahead->stop(1s);
  workshop_->devices.stop();
}

}  // namespace feedline
