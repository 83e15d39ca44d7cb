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
    if (field.gpu) {
      field = cuda::clone(field);
      continue;
    }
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

std::string explain_places(const Pipeline& pipeline, const Devices& devices) {
  std::string text;
  for (size_t number = 0; number < pipeline.legs().size() && !devices.empty(); ++number) {
    const Sequence::Leg& leg = pipeline.legs()[number];
    const bool comes_back = devices.of_leg(number) != nullptr;
    const std::string_view elsewhere = leg.place ? leg.place->name() : "the CPU";
    text += fmt::format("steps {} to {}: on {}{}\n", leg.begin + 1, leg.end,
                        devices.is_on_gpu(number) ? "the GPU" : elsewhere,
                        comes_back ? ", and then back" : "");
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

Engine::Engine(const SourcePtr& source, std::vector<Op> ops, Settings settings)
    : settings_(checked(std::move(settings))),
      pipeline_(source, std::move(ops), settings_.seed),
      cache_plan_(settings_.cache ? std::optional(CachePlan(*settings_.cache, pipeline_))
                                  : std::nullopt),
      orders_(settings_, pipeline_.source()),
      devices_(pipeline_.legs(), settings_) {
  if (!settings_.share.empty()) check_shareable(pipeline_);
  if (const std::optional<RayCut>& cut = pipeline_.cut()) {
    relay_ = std::make_shared<Relay>(
        source, Relay::Options{cut->local, cut->fallback, settings_.cache.has_value()});
  }
}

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
  if (relay_) relay_->note_wait(Clock::now() - start);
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
  tally_ += job.tally();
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
  if (devices_.empty()) devices_ = Devices(pipeline_.legs(), settings_);  // After a fork.
  devices_.start();
  if (!reader_) reader_ = std::make_shared<SampleReader>(pipeline_, cache_plan_);
  const int threads = settings_.threads ? *settings_.threads : default_threads();
  if (!prefetcher_) {
    read_ahead_ = std::make_shared<ReadAhead>(settings_.read_ahead,
                                              pipeline_.source().reads_storage(), threads);
  }
  const bool shares = !settings_.share.empty();
  const SharePlan share_plan =
      shares ? plan_sharing(pipeline_, settings_, wanted.world, orders_.sampling()) : SharePlan();
  auto workshop = std::make_shared<BatchWorkshop>(
      BatchWorkshop{{pipeline_, busy_, indexes_, devices_, reader_, read_ahead_},
                    wanted,
                    settings_.on_error,
                    lent_buffers_ ? lent_buffers_ : std::make_shared<BufferPool>(),
                    shares});
  if (prefetcher_) {
    prefetcher_->start_over(std::move(workshop));
  } else {
    prefetcher_ =
        std::make_shared<Prefetcher>(std::move(workshop), threads, settings_.prefetch, relay_);
  }
  if (shares) prefetcher_->share(share_plan);
  return *prefetcher_;
}

void Engine::recover_from_fork() {
  if (!process_.forked()) return;
  process_ = {};
  polling_ = false;
  // Leaked on purpose: its threads and the holders of its locks exist only in the parent.
  std::construct_at(&prefetcher_);
  std::construct_at(&devices_);
  std::construct_at(&reader_);
  std::construct_at(&lent_buffers_);
  std::construct_at(&read_ahead_);
  std::construct_at(&relay_);  // Ray does not survive a fork, so the child does all by itself.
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

int Engine::world_size() const {
  const Lock lock(mutex_);
  return sharding().world.size;
}

std::vector<std::vector<int64_t>> Engine::first_batches(int64_t steps) {
  const Lock lock(mutex_);
  const std::shared_ptr<const Order> order = orders_.of(progress_.epoch);
  std::vector<std::vector<int64_t>> batches;
  Progress next(progress_.epoch);
  while (next.epoch == progress_.epoch && std::ssize(batches) < steps) {
    const std::optional<Share> share = sharding().share_at(next, *order);
    if (!share) break;
    std::vector<int64_t>& batch = batches.emplace_back();
    for (int64_t slot = 0; slot < share->samples; ++slot) {
      batch.push_back((*order)[share->first_position + slot * share->stride]);
    }
    next = share->after;
  }
  return batches;
}

void Engine::rest() {
  const Lock lock(mutex_);
  const Polling polling(*this);
  if (prefetcher_) prefetcher_->clear();
}

void Engine::use_buffers(std::shared_ptr<BufferPool> buffers) {
  const Lock lock(mutex_);
  lent_buffers_ = std::move(buffers);
}

bool Engine::is_idle() const {
  const Lock lock(mutex_);
  return !prefetcher_ || process_.forked() || prefetcher_->is_idle();
}

Value Engine::spec() const { return write_spec(pipeline_.source(), pipeline_.ops(), settings_); }

std::string Engine::explain() const {
  const Lock lock(mutex_);
  const World world = sharding().world;
  const int threads = settings_.threads ? *settings_.threads : default_threads();
  return fmt::format(
      "source: {} samples\n{}{}batches: {} samples, as rank {} of {}, on {}\n"
      "workers: {} threads with {} kernels, {} batches ahead\nJPEG index: {}\n{}{}",
      pipeline_.source().size(), explain_sampler(settings_, orders_.sampling()),
      pipeline_.explain() + explain_places(pipeline_, devices_), settings_.batch_size, world.rank,
      world.size, settings_.device, threads, cpu::vector_target(),
      settings_.prefetch.value_or(
          Prefetcher::default_depth(threads, settings_.batch_size, devices_)),
      indexes_->describe(), cache_plan_ ? cache_plan_->describe() : "",
      settings_.share.empty() ? "" : fmt::format("shared as: {}\n", settings_.share));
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

std::vector<std::string> Engine::problems() const {
  const Lock lock(mutex_);
  if (!prefetcher_ || process_.forked()) return {};
  std::vector<std::string> problems = reader_->problems();
  if (const auto warning =
          cache_plan_ ? cache_plan_->warning(prefetcher_->world()) : std::nullopt) {
    problems.push_back(*warning);
  }
  if (const std::string cause = prefetcher_->sharing_problem(); !cause.empty()) {
    problems.push_back("Loader: it shares no batch, since " + cause);
  }
  return problems;
}

std::string Engine::index_problem() const {
  const Lock lock(mutex_);
  return indexes_->problem();
}

Value Engine::statistics() const {
  const Lock lock(mutex_);
  int threads = settings_.threads.value_or(0);
  if (threads == 0) threads = prefetcher_ ? prefetcher_->threads() : default_threads();
  Dict counts{{"batches", batches_},
              {"samples", samples_},
              {"errors", failures_},
              {"offloaded", tally_.offloaded},
              {"fallbacks", tally_.fallbacks},
              {"threads", threads},
              {"fetch_threads", read_ahead_ ? read_ahead_->fetchers() : 0},
              {"read_bytes", tally_.read_bytes},
              {"cache_hits", tally_.cache_hits},
              {"cache_misses", tally_.cache_misses},
              {"shared_batches", tally_.shared_batches},
              {"sharing_jobs", prefetcher_ ? prefetcher_->sharing_jobs() : 0},
              {"index_hits", indexes_->hits()},
              {"index_misses", indexes_->misses()},
              {"index_added", indexes_->added()},
              {"wait_seconds", std::chrono::duration<double>(waited_).count()},
              {"read_seconds", busy_->seconds(Activity::kRead)},
              {"fetch_seconds", busy_->seconds(Activity::kFetch)},
              {"operator_seconds", busy_->seconds(Activity::kOperators)},
              {"pixel_seconds", busy_->seconds(Activity::kPixels)},
              {"batch_seconds", busy_->seconds(Activity::kBatch)}};
  if (relay_ && !process_.forked()) {
    counts.emplace_back("remote_samples", tally_.remote_samples);
    std::ranges::copy(relay_->statistics(), std::back_inserter(counts));
  }
  const bool is_open = !devices_.empty() && !process_.forked();
  std::ranges::copy(is_open ? devices_.statistics() : last_device_statistics_,
                    std::back_inserter(counts));
  return counts;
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
  if (relay_) relay_->close();
  if (polling_) return;  // The threads then end with the loader.
  const std::shared_ptr<Prefetcher> ahead = std::move(prefetcher_);
  const std::shared_ptr<const SampleReader> reader = std::move(reader_);
  lent_buffers_ = nullptr;
  const Devices devices = std::exchange(devices_, {});
  if (!devices.empty()) last_device_statistics_ = devices.statistics();
  lock.unlock();  // A step of the user's may be about to call this loader.
  if (ahead) ahead->stop(patience);
  devices.stop();
}

}  // namespace feedline
