#include "engine/engine.h"

#include "backends/cpu/cpu_backend.h"
#include "core/fail.h"
#include "engine/bucket_steps.h"
#include "engine/environment.h"
#include "engine/spec.h"
#include "engine/state.h"

namespace feedline {
namespace {

constexpr std::chrono::milliseconds kPollInterval(20);

Settings checked(Settings settings) {
  check_settings(settings);
  return settings;
}

Batch deep_copy(Batch batch) {
  for (auto& [name, field] : batch) {
    field.array = field.array.clone();
    for (Array& item : field.items) item = item.clone();
  }
  return batch;
}

std::string explain_sampler(const Settings& settings, const std::optional<Sampling>& sampling) {
  if (!settings.sampler_object || !sampling) return "";
  std::string text = fmt::format("sampler: {}, {} positions an epoch\n",
                                 settings.sampler_object->implementation().type(), sampling->size);
  for (const Bucket& bucket : sampling->batching.buckets) {
    text += fmt::format("  a bucket of {} samples, in batches of {}\n", bucket.positions.size,
                        std::min(settings.batch_size, bucket.batch_limit));
  }
  return text;
}

}  // namespace

/// A poll may call the user's sampler, and that, or a signal handler that interrupts it, may call
/// the loader again on the same thread. This keeps such a call away from the prefetcher.
class Engine::Polling {
 public:
  explicit Polling(Engine& engine) : flag_(engine.polling_) {
    engine.recover_from_fork();
    if (flag_) throw Error("Loader: a sampler or a signal handler cannot take a batch from it");
    flag_ = true;
  }
  Polling(const Polling&) = delete;
  Polling& operator=(const Polling&) = delete;
  ~Polling() { flag_ = false; }

 private:
  bool& flag_;
};

Engine::Engine(SourcePtr source, std::vector<Op> ops, Settings settings)
    : settings_(checked(std::move(settings))),
      pipeline_(std::move(source), std::move(ops), settings_.seed),
      orders_(settings_, pipeline_.source()) {}

Engine::~Engine() { close(); }

void Engine::set_process_group(World group) {
  const Lock lock(mutex_);
  if (process_group_ != group) world_.reset();
  process_group_ = group;
}

Pass Engine::begin_pass() {
  const Lock lock(mutex_);
  retire_active_pass();
  return {};
}

Engine::Poll Engine::poll_next(Pass& pass) {
  Lock lock(mutex_);
  if (pass.finished) return {true};
  std::optional<Polling> polling(*this);
  Prefetcher& ahead = prefetcher();
  world_ = ahead.world();
  if (pass.number == 0) {
    retire_active_pass();
    pass.number = active_pass_ = ++passes_;
  } else if (pass.number != active_pass_) {
    throw Error(
        "Loader: a newer iterator has replaced this one; use replace() for a second loader");
  }

  const std::shared_ptr<BatchJob> job = ahead.front(progress_, orders_);
  if (!job) {
    move_to({progress_.epoch + 1, 0});
    pass.finished = true;
    return {true};
  }
  if (job->done()) return {true, deliver(*job, pass)};
  polling.reset();
  return await(lock, *job);
}

Engine::Poll Engine::poll_peek() {
  Lock lock(mutex_);
  std::optional<Polling> polling(*this);
  const std::shared_ptr<BatchJob> job = prefetcher().front(progress_, orders_);
  if (!job) return {true};
  if (job->done()) return {true, deep_copy(job->result())};
  polling.reset();
  return await(lock, *job);
}

Engine::Poll Engine::await(Lock& lock, const BatchJob& job) {
  const std::shared_ptr<const Prefetcher> ahead = prefetcher_;  // `close` may drop it meanwhile.
  const bool until_starving = ahead->may_go_further();
  const Clock::time_point start = Clock::now();
  lock.unlock();
  ahead->wait(job, until_starving, kPollInterval);
  lock.lock();
  waited_ += Clock::now() - start;
  return {};
}

Batch Engine::deliver(BatchJob& job, Pass& pass) {
  const auto advance = [&] {
    prefetcher_->pop(orders_);
    for (const DataError& error : job.bad_samples()) bad_samples_.emplace(error.index(), error);
    failures_ += std::ssize(job.bad_samples());
    pass.finished = job.share().after.epoch != progress_.epoch;
    move_to(job.share().after);
    if (!pass.finished) takeover_ = Takeover::kNextEpoch;
  };
  try {
    job.result();
  } catch (const DataError&) {
    advance();
    throw;
  } catch (...) {
    prefetcher_->clear();  // No fault of the data, such as a lack of memory: the step is still due.
    throw;
  }
  advance();
  ++batches_;
  samples_ += job.share().samples;
  return std::move(job.result());
}

void Engine::move_to(Progress progress) {
  if (progress.epoch != progress_.epoch) start_ = progress;
  progress_ = std::move(progress);
  takeover_ = Takeover::kContinue;
  orders_.move_to(progress_.epoch);
}

void Engine::retire_active_pass() {
  if (takeover_ == Takeover::kContinue) return;
  move_to(takeover_ == Takeover::kNextEpoch ? Progress(progress_.epoch + 1) : start_);
  active_pass_ = 0;
}

Sharding Engine::sharding() const {
  return {settings_.batch_size, settings_.last,
          world_ ? *world_ : find_world(settings_, process_group_)};
}

Prefetcher& Engine::prefetcher() {
  if (closed_) throw Error("Loader: it is closed; replace() gives a new one");
  const Sharding wanted = sharding();
  if (prefetcher_ && prefetcher_->world() == wanted.world) return *prefetcher_;
  auto workshop = std::make_shared<Workshop>(Workshop{
      pipeline_, wanted, settings_.on_error, std::make_shared<BufferPool>(), busy_, indexes_});
  if (prefetcher_) {
    prefetcher_->start_over(std::move(workshop));
  } else {
    prefetcher_ = std::make_shared<Prefetcher>(
        std::move(workshop), settings_.threads ? *settings_.threads : default_threads(),
        settings_.prefetch);
  }
  return *prefetcher_;
}

void Engine::recover_from_fork() {
  if (!process_.forked()) return;
  process_ = {};
  polling_ = false;
  // Leaked on purpose: its threads and the holders of its locks exist only in the parent.
  std::construct_at(&prefetcher_);
  indexes_ = std::make_shared<IndexStore>(indexes_->location());
}

int64_t Engine::steps_per_epoch() {
  const Lock lock(mutex_);
  return sharding().steps(*orders_.of(progress_.epoch));
}

int64_t Engine::epoch() const {
  const Lock lock(mutex_);
  return progress_.epoch;
}

void Engine::set_epoch(int64_t epoch) {
  if (epoch < 0 || epoch > kMaxEpoch) {
    fail<ConfigError>("set_epoch: the epoch must be from 0 to {}, got {}", kMaxEpoch, epoch);
  }
  const Lock lock(mutex_);
  if (epoch != progress_.epoch) {
    move_to({epoch, 0});
  } else if (takeover_ == Takeover::kNextEpoch) {
    // The iterator in use may go on, but a new one is to give the epoch that was asked for.
    takeover_ = Takeover::kRestartEpoch;
  }
}

Value Engine::state() {
  const Lock lock(mutex_);
  return save_state(progress_, pipeline_.source(), settings_, orders_);
}

void Engine::restore(const Value& state) {
  const Lock lock(mutex_);
  move_to(load_state(state, pipeline_.source(), settings_, orders_));
  start_ = progress_;
}

Value Engine::spec() const { return write_spec(pipeline_.source(), pipeline_.ops(), settings_); }

std::string Engine::explain() const {
  const Lock lock(mutex_);
  const World world = sharding().world;
  const int threads = settings_.threads ? *settings_.threads : default_threads();
  return fmt::format(
      "source: {} samples\n{}{}batches: {} samples, as rank {} of {}\n"
      "workers: {} threads with {} kernels, {} batches ahead\nJPEG index: {}\n",
      pipeline_.source().size(), explain_sampler(settings_, orders_.sampling()),
      pipeline_.explain(), settings_.batch_size, world.rank, world.size, threads,
      cpu::vector_target(),
      settings_.prefetch.value_or(Prefetcher::default_depth(threads, settings_.batch_size)),
      indexes_->describe());
}

std::vector<std::string> Engine::warnings() const {
  const std::optional<Sampling>& sampling = orders_.sampling();
  if (!sampling) return {};
  const Sharding any_world{settings_.batch_size, settings_.last, {}};
  const int64_t lost = BucketSteps(any_world, sampling->batching).never_delivered();
  if (lost == 0) return {};
  return {fmt::format(
      "Loader: last=\"drop\" never delivers the samples of a bucket that is smaller than a batch, "
      "here {} of {}; use fewer buckets, or another last",
      lost, sampling->size)};
}

std::string Engine::index_problem() const {
  const Lock lock(mutex_);
  return indexes_->problem();
}

Value Engine::statistics() const {
  const Lock lock(mutex_);
  int threads = settings_.threads.value_or(0);
  if (threads == 0) threads = prefetcher_ ? prefetcher_->threads() : default_threads();
  return Dict{{"batches", batches_},
              {"samples", samples_},
              {"errors", failures_},
              {"threads", threads},
              {"index_hits", indexes_->hits()},
              {"index_misses", indexes_->misses()},
              {"index_added", indexes_->added()},
              {"wait_seconds", std::chrono::duration<double>(waited_).count()},
              {"read_seconds", busy_->seconds(Activity::kRead)},
              {"operator_seconds", busy_->seconds(Activity::kOperators)},
              {"pixel_seconds", busy_->seconds(Activity::kPixels)}};
}

std::vector<DataError> Engine::bad_samples() const {
  const Lock lock(mutex_);
  std::vector<DataError> errors;
  errors.reserve(bad_samples_.size());
  for (const auto& [index, error] : bad_samples_) errors.push_back(error);
  return errors;
}

void Engine::close(std::optional<Clock::duration> patience) {
  Lock lock(mutex_);
  closed_ = true;
  recover_from_fork();
  if (polling_) return;  // The threads then end with the loader.
  const std::shared_ptr<Prefetcher> ahead = std::move(prefetcher_);
  lock.unlock();  // A step of the user's may be about to call this loader.
  if (ahead) ahead->stop(patience);
}

}  // namespace feedline
