#include "loader/engine.h"

#include "core/fail.h"
#include "core/hash.h"
#include "executors/cuda/host/allocation.h"
#include "io/remote_storage.h"
#include "loader/spec.h"
#include "ops/prefix.h"
#include "order/state.h"
#include "order/world.h"
#include "pipeline/index_location.h"
#include "pipeline/source_identity.h"
#include "runtime/ordered_batches.h"
#include "runtime/stream_batches.h"
#include "sources/mix.h"

namespace feedline {
namespace {

// A poll that finds nothing is serial work, so only loaders that have to adapt poll often.
constexpr std::chrono::milliseconds kPollInterval(100);
constexpr std::chrono::milliseconds kAdaptingPollInterval(20);
// Only a poll starts a job, so polls are frequent while a stream's samples are awaited.
constexpr std::chrono::milliseconds kSupplyPollInterval(5);
// This many bad samples are always replaced, since in a small source a few make a high rate.
constexpr int64_t kFailuresAlwaysAllowed = 10;
// A stream's epoch of unknown size counts as having at least this many.
constexpr int64_t kFewestSamplesInErrorRate = 1000;
// A stream has no end of new bad samples, so its list of them needs a limit.
constexpr size_t kMostErrorsOfStream = 100'000;

Settings checked(Settings settings) {
  check_settings(settings);
  return settings;
}

Pipeline checked(Pipeline pipeline, const Settings& settings) {
  check_stream_settings(pipeline, settings);
  return pipeline;
}

// Between epochs, the program may change its datasets and whatever its own steps depend on.
bool may_change_between_epochs(const Pipeline& pipeline, const Settings& settings) {
  const auto is_users = [](const Source* leaf) {
    return as_user_dataset(*leaf) != nullptr || is_mutable(*leaf);
  };
  return !pipeline.is_pure() || settings.sampler_function ||
         std::ranges::any_of(leaves_of(pipeline.source()), is_users);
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

std::shared_ptr<IndexStore> open_index(const Source& source, const Settings& settings) {
  IndexStore::Location location = index_location(source, settings.index_file);
  // The index only saves time, so waiting for it must not use up the time for a batch.
  if (settings.timeout)
    location.longest_wait = std::min(location.longest_wait, *settings.timeout / 4);
  return std::make_shared<IndexStore>(std::move(location));
}

}  // namespace

/// Guards the prefetcher against reentry. A poll may call the user's sampler, and the sampler or a
/// signal handler may call the loader again on the same thread.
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
      pipeline_(checked(Pipeline(source, std::move(ops)), settings_)),
      cache_plan_(settings_.cache ? std::optional(CachePlan(*settings_.cache, pipeline_))
                                  : std::nullopt),
      orders_(settings_, pipeline_.source()),
      process_{.indexes = open_index(pipeline_.source(), settings_)} {
  open_runtime(false);
}

Engine::~Engine() { close(); }

void Engine::set_process_group(World group) {
  const Lock lock(mutex_);
  if (process_group_ != group) world_.reset();
  process_group_ = group;
}

IteratorHandle Engine::begin_iteration() {
  const Lock lock(mutex_);
  position_.end_loop();
  return {};
}

Engine::Poll Engine::poll_next(const IteratorHandle& iterator, bool in_transit) {
  Lock lock(mutex_);
  if (iterator->is_finished) {
    iterator->is_exhausted = true;
    if (position_.is_past_preview()) take_seed(true);
    return {true};
  }
  std::optional<Polling> polling(*this);
  world_ = sharding().world;
  position_.enter(iterator.state());
  Prefetcher& ahead = prefetcher(take_seed(false, iterator.state()));

  orders_.move_to(position_.current().epoch);
  const std::shared_ptr<EpochBatchJob> job = ahead.front(position_.current());
  if (!job && !ahead.supplier().is_waiting()) {
    position_.skip_epoch();
    return {true};
  }
  if (job && job->done()) {
    Batch batch = deliver(*job);
    iterator->is_in_transit = in_transit;
    return {true, std::move(batch)};
  }
  polling.reset();
  return await(lock, job.get());
}

Engine::Poll Engine::poll_peek() {
  Lock lock(mutex_);
  std::optional<Polling> polling(*this);
  Prefetcher& ahead = prefetcher(take_seed(false));
  const std::shared_ptr<EpochBatchJob> job = ahead.front(position_.upcoming());
  if (!job && !ahead.supplier().is_waiting()) return {true};
  if (job && job->done()) return {true, deep_copy(result_of(*job))};
  polling.reset();
  return await(lock, job.get());
}

void Engine::set_on_demand(bool is_on_demand) {
  const Lock lock(mutex_);
  const Polling polling(*this);
  is_on_demand_ = is_on_demand;
  if (!process_.prefetcher) return;
  process_.prefetcher->set_on_demand(is_on_demand);
  if (!is_on_demand && !position_.is_between_loops())
    process_.prefetcher->front(position_.current());
}

void Engine::put_back(const IteratorHandle& iterator) {
  const Lock lock(mutex_);
  iterator->is_interrupted = true;
  if (!position_.put_back(*iterator)) return;
  --totals_.batches;
  totals_.samples -= latest_batch_samples_;
}

Engine::Poll Engine::await(Lock& lock, const BatchJob* job) {
  // Hold the runtime, since `close` may drop it while the lock is released.
  const std::shared_ptr<const Runtime> runtime = process_.runtime;
  const bool until_starving = process_.prefetcher->may_go_deeper();
  const bool adapts =
      totals_.batches == 0 || !runtime->executors().all().empty() ||
      (runtime->context()->read_ahead->uses_fetchers() && runtime->scheduler()->is_starving());
  const BatchSupplier& supplier = process_.prefetcher->supplier();
  const BatchSupplier::Waiter wait_for_samples = job == nullptr ? supplier.waiter() : nullptr;
  const auto longest = supplier.is_waiting() ? kSupplyPollInterval
                       : adapts              ? kAdaptingPollInterval
                                             : kPollInterval;
  const Clock::time_point start = Clock::now();
  lock.unlock();
  if (job == nullptr) {
    wait_for_samples(kAdaptingPollInterval);
  } else {
    runtime->scheduler()->wait(*job, until_starving, longest);
  }
  lock.lock();
  const Clock::duration waited = Clock::now() - start;
  totals_.waited += waited;
  for (const auto& executor : runtime->executors().all()) executor->note_wait(waited);
  return {};
}

Batch& Engine::result_of(BatchJob& job) {
  try {
    return job.result();
  } catch (const DataError&) {
    throw;
  } catch (...) {
    process_.prefetcher->clear();  // The data is not at fault, so the next poll retries this batch.
    throw;
  }
}

Batch Engine::deliver(EpochBatchJob& job) {
  const auto advance = [&] {
    process_.prefetcher->pop();
    for (const DataError& error : job.bad_samples()) {
      if (is_stream() && totals_.bad_samples.size() == kMostErrorsOfStream) break;
      totals_.bad_samples.emplace(error.index(), error);
    }
    totals_.failures += std::ssize(job.bad_samples());
    position_.advance(job.slice().after);
    if (position_.is_past_preview()) take_seed(true);
  };
  try {
    result_of(job);
  } catch (const DataError&) {
    advance();
    throw;
  }
  advance();
  check_error_rate(job);
  ++totals_.batches;
  totals_.samples += latest_batch_samples_ = job.slice().samples;
  totals_.counts += job.counts();
  return std::move(job.result());
}

void Engine::check_error_rate(const EpochBatchJob& job) {
  const int64_t period =
      has_length() ? std::min(orders_.of(job.slice().before.epoch)->size() / sharding().world.size,
                              kMostSamplesInErrorRate)
                   : kMostSamplesInErrorRate;
  if (recent_samples_ >= period) recent_samples_ = recent_failures_ = 0;
  recent_samples_ += job.samples_read();
  recent_failures_ += std::ssize(job.bad_samples());
  const double allowed = settings_.max_error_rate *
                         static_cast<double>(std::max(
                             has_length() ? period : kFewestSamplesInErrorRate, recent_samples_));
  if (job.bad_samples().empty() || recent_failures_ <= kFailuresAlwaysAllowed ||
      static_cast<double>(recent_failures_) <= allowed) {
    return;
  }
  const DataError& latest = job.bad_samples().back();
  throw DataError(
      latest.index(), latest.sample(),
      fmt::format("{} (and {} of the last {} samples were bad, which is too many to "
                  "replace; mend the data, or raise max_error_rate from {})",
                  latest.reason(), recent_failures_, recent_samples_, settings_.max_error_rate));
}

DefaultSeed::Family Engine::seed_family() {
  const Stream* stream = as_stream(pipeline_.source());
  const int64_t size = stream != nullptr ? stream->shards() : pipeline_.source().size();
  if (size != family_key_.source_size) {
    uint64_t key = hash(order_kind(settings_), hash(std::vector{size, settings_.batch_size}));
    for (const Op& step : steps_of(pipeline_.ops())) key = hash(step.implementation().name(), key);
    family_key_ = {size, key};
  }
  DefaultSeed::Family family{family_key_.key, {}};
  try {
    family.world = sharding().world;
  } catch (const ConfigError&) {
    family.world = {};  // A state may be saved or loaded before the ranks are known.
  }
  return family;
}

int64_t Engine::take_seed(bool is_final, const std::shared_ptr<IteratorState>& loop) {
  const int64_t seed =
      settings_.seed ? *settings_.seed : default_seed_.take(seed_family(), is_final, loop);
  orders_.set_seed(seed);
  return seed;
}

Sharding Engine::sharding() const {
  return {settings_.batch_size, settings_.last,
          world_ ? *world_ : find_world(settings_, process_group_)};
}

Prefetcher& Engine::prefetcher(int64_t seed) {
  if (closed_) throw Error("Loader: it is closed; replace() gives a new one");
  const Sharding wanted = sharding();
  if (const auto& current = process_.prefetcher;
      current && current->options().sharding.world == wanted.world &&
      current->options().seed == seed) {
    return *current;
  }
  const int64_t sample_bytes = process_.prefetcher ? process_.prefetcher->sample_bytes() : 0;
  process_.prefetcher = nullptr;
  if (!process_.runtime) open_runtime(true);
  const int workers = threads();
  const int64_t depth = settings_.prefetch.value_or(Prefetcher::default_depth(
      workers, settings_.batch_size, process_.runtime->executors().lookahead()));
  process_.runtime->start(workers, {seed, wanted.world, orders_.sampling(), depth});
  const auto& borrowed = process_.borrowed_buffers;
  Runtime& runtime = *process_.runtime;
  const BatchSupplier::Options supply{wanted, seed, settings_.on_error,
                                      borrowed ? borrowed : std::make_shared<BufferPool>()};
  process_.prefetcher = std::make_unique<Prefetcher>(
      runtime,
      is_stream() ? make_stream_batches(runtime, settings_, supply)
                  : std::make_unique<OrderedBatches>(runtime.context(), orders_, supply),
      Prefetcher::Options{
          .sharding = wanted,
          .seed = seed,
          .depth = settings_.prefetch,
          // Starting a pass over a stream reads a whole buffer, which may never be asked for.
          .crosses_epochs = has_length() && !may_change_between_epochs(pipeline_, settings_),
          .sample_bytes = sample_bytes});
  process_.prefetcher->set_on_demand(is_on_demand_);
  return *process_.prefetcher;
}

void Engine::open_runtime(bool is_forked) {
  process_.runtime = std::make_shared<Runtime>(
      pipeline_, settings_, Runtime::Options{cache_plan_, busy_, process_.indexes, is_forked});
}

void Engine::recover_from_fork() {
  if (!process_.owner.forked()) return;
  polling_ = false;
  ProcessState fresh{.indexes = std::make_shared<IndexStore>(process_.indexes->location())};
  // The old state is leaked on purpose, since its destructors would wait for the parent's threads.
  std::construct_at(&process_, std::move(fresh));
}

const Runtime* Engine::live_runtime() const {
  return process_.owner.forked() ? nullptr : process_.runtime.get();
}

const Prefetcher* Engine::live_prefetcher() const {
  return process_.owner.forked() ? nullptr : process_.prefetcher.get();
}

int Engine::threads() const {
  if (settings_.threads) return *settings_.threads;
  const Scheduler* scheduler = live_runtime() ? live_runtime()->scheduler() : nullptr;
  return scheduler != nullptr ? scheduler->threads() : default_threads();
}

std::shared_ptr<RemoteExecutor> Engine::remote_executor() const {
  const Lock lock(mutex_);
  return live_runtime() ? live_runtime()->executors().find<RemoteExecutor>() : nullptr;
}

std::shared_ptr<ProcessExecutor> Engine::process_executor() {
  const Lock lock(mutex_);
  recover_from_fork();
  if (closed_) return nullptr;
  if (!process_.runtime) open_runtime(true);
  return process_.runtime->executors().find<ProcessExecutor>();
}

int64_t Engine::steps_per_epoch() {
  if (!has_length()) throw ConfigError("Loader: a stream has no length, unless given epoch_size=");
  const Lock lock(mutex_);
  return sharding().steps(*orders_.of(position_.upcoming().epoch));
}

bool Engine::pads() {
  if (!has_length()) return settings_.last == Last::kPad;
  const Lock lock(mutex_);
  const Progress next = position_.upcoming();
  return sharding().pads(next, *orders_.of(next.epoch));
}

int64_t Engine::epoch() const {
  const Lock lock(mutex_);
  return position_.epoch();
}

int64_t Engine::upcoming_epoch() const {
  const Lock lock(mutex_);
  return position_.upcoming().epoch;
}

std::pair<int64_t, uint64_t> Engine::upcoming_position_and_order() {
  const Lock lock(mutex_);
  const Progress next = position_.upcoming();
  return {next.position, orders_.of(next.epoch)->fingerprint()};
}

bool Engine::is_between_loops() const {
  const Lock lock(mutex_);
  return position_.is_between_loops();
}

void Engine::set_epoch(int64_t epoch) {
  if (epoch < 0 || epoch > kMaxEpoch) {
    fail<ConfigError>("set_epoch: the epoch must be from 0 to {}, got {}", kMaxEpoch, epoch);
  }
  const Lock lock(mutex_);
  position_.set_epoch(epoch);
}

int64_t Engine::seed(bool is_final) {
  const Lock lock(mutex_);
  return take_seed(is_final);
}

void Engine::adopt_seed(int64_t seed) {
  const Lock lock(mutex_);
  if (!settings_.seed) default_seed_.adopt(seed_family(), seed);
}

Value Engine::state(bool in_handler, bool is_latest_unused) {
  const Lock lock(mutex_);
  return save_state({position_.save(in_handler, is_latest_unused), take_seed(true)},
                    pipeline_.source(), settings_, orders_);
}

Value Engine::stream_state_at_epoch_start() {
  const Lock lock(mutex_);
  const Progress start = position_.start_of(position_.upcoming().epoch);
  if (!start.stream || !settings_.epoch_size) return {};
  return save_state({{start}, take_seed(true)}, pipeline_.source(), settings_, orders_);
}

void Engine::restore(const Value& state) {
  const Lock lock(mutex_);
  const LoaderState saved =
      load_state(state, pipeline_.source(), settings_, orders_, [&] { return sharding().world; });
  adopt_seed(saved.seed);
  position_.restore(saved.position);
}

void Engine::take_over_statistics(const Engine& old) {
  const Lock lock(mutex_);
  const Lock old_lock(old.mutex_);
  totals_ = old.totals_;
}

int Engine::world_size() const {
  const Lock lock(mutex_);
  return sharding().world.size;
}

std::vector<std::vector<int64_t>> Engine::first_batches(int64_t steps) {
  if (is_stream()) require_numbered("profile", pipeline_.source());
  const Lock lock(mutex_);
  take_seed(false);
  const int64_t epoch = position_.epoch();
  const std::shared_ptr<const Order> order = orders_.of(epoch);
  std::vector<std::vector<int64_t>> batches;
  Progress next(epoch);
  while (next.epoch == epoch && std::ssize(batches) < steps) {
    const std::optional<BatchSlice> share = sharding().slice_at(next, *order);
    if (!share) break;
    std::vector<int64_t>& batch = batches.emplace_back();
    for (int64_t slot = 0; slot < share->samples; ++slot) {
      batch.push_back((*order)[share->first_position + slot * share->stride]);
    }
    next = share->after;
  }
  return batches;
}

void Engine::drop_prefetched() {
  const Lock lock(mutex_);
  const Polling polling(*this);
  if (process_.prefetcher) process_.prefetcher->clear();
}

void Engine::use_buffers(std::shared_ptr<BufferPool> buffers) {
  const Lock lock(mutex_);
  process_.borrowed_buffers = std::move(buffers);
}

void Engine::record_index(std::shared_ptr<IndexFileWriter> writer) {
  const Lock lock(mutex_);
  process_.indexes->record_to(std::move(writer));
}

bool Engine::is_idle() const {
  const Lock lock(mutex_);
  return live_prefetcher() == nullptr || process_.runtime->scheduler()->is_idle();
}

Value Engine::spec() {
  Settings settings = settings_;
  settings.seed = seed();
  return write_spec(pipeline_.source(), pipeline_.ops(), settings);
}

void Engine::close(std::optional<Clock::duration> timeout) {
  Lock lock(mutex_);
  closed_ = true;
  recover_from_fork();
  if (polling_) return;  // The caller's poll still uses the threads, so the destructor ends them.
  process_.prefetcher = nullptr;
  process_.borrowed_buffers = nullptr;
  const std::shared_ptr<Runtime> runtime = std::move(process_.runtime);
  if (runtime) {
    final_statistics_ = statistics_of(*runtime);
    lock.unlock();  // A worker may be in user code that is about to call this loader.
    runtime->context()->indexes->stop_copying();
    runtime->stop(timeout);
    runtime->context()->indexes->stop_copying();  // A worker may have started it meanwhile.
    lock.lock();
    final_statistics_ = statistics_of(*runtime);
  }
  lock.unlock();
  close_idle_connections();
}

}  // namespace feedline
