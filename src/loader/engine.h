#pragma once

#include <map>
#include <memory>
#include <optional>

#include "core/threads/process.h"
#include "executors/remote/process_executor.h"
#include "executors/remote/remote_executor.h"
#include "feedline/loader.h"
#include "order/default_seed.h"
#include "order/epoch_orders.h"
#include "order/position.h"
#include "runtime/prefetcher.h"

namespace feedline {

/// Makes batches and delivers them in order. The C++ and Python loaders both wrap this.
/// Any thread may call it.
class Engine {
 public:
  struct Poll {
    /// If this is false, poll again. If it is true and there is no batch, the epoch has ended.
    bool ready = false;
    std::optional<Batch> batch = std::nullopt;
  };

  Engine(const SourcePtr& source, std::vector<Op> ops, Settings settings);
  ~Engine();

  /// Sets the framework's process group. A change applies from the next batch on.
  void set_process_group(World group);

  /// Starts an iterator. That ends the epoch if another iterator has delivered part of it.
  IteratorHandle begin_iteration();
  // The two polls wait 100 ms at most, so that the caller can handle signals in between.
  /// With `in_transit`, a saved state does not count the batch as delivered until the caller clears
  /// the iterator's `is_in_transit`.
  Poll poll_next(const IteratorHandle& iterator, bool in_transit = false);
  Poll poll_peek();
  /// While set, no batch is started before it is asked for.
  void set_on_demand(bool is_on_demand);
  /// Undoes the delivery of the batch that is in transit, since it will never reach the user.
  void put_back(const IteratorHandle& iterator);
  /// Says what holds up the next batch. It looks first at the samples of the `suspects` threads.
  std::string describe_stall(const std::vector<pthread_t>& suspects = {}) const;
  std::optional<double> timeout() const { return settings_.timeout; }

  /// Returns whether the number of samples in an epoch is known, which for a stream needs
  /// `epoch_size`.
  bool has_length() const { return !is_stream() || settings_.epoch_size; }
  /// Throws ConfigError unless `has_length`.
  int64_t steps_per_epoch();
  /// Returns whether any rank gets padding in the rest of the epoch.
  bool pads();
  int64_t epoch() const;
  /// Returns the epoch of the next batch. After a `break`, that is the one after `epoch()`.
  int64_t upcoming_epoch() const;
  /// Returns the next batch's position, and a hash of the sampler's order if there is one.
  std::pair<int64_t, uint64_t> upcoming_position_and_order();
  bool is_between_loops() const;
  void set_epoch(int64_t epoch);
  /// Returns the seed. One that the loader chose may still change, until a call with `is_final`.
  int64_t seed(bool is_final = true);
  /// Replaces the seed that the loader would choose. It has no effect if the settings have one.
  void adopt_seed(int64_t seed);
  /// Returns the state to save. See `PositionTracker::save` for the arguments.
  Value state(bool in_handler = false, bool is_latest_unused = false);
  /// For a stream with `epoch_size` that has begun, returns the state at the start of the upcoming
  /// epoch. Otherwise it returns null.
  Value stream_state_at_epoch_start();
  void restore(const Value& state);
  /// Continues the counts and the list of bad samples of the engine that this one replaces.
  void take_over_statistics(const Engine& old);

  // The profiler uses these.
  int world_size() const;
  size_t cached_steps() const { return cache_plan_ ? cache_plan_->steps.size() : 0; }
  /// Returns the indices in this rank's first `steps` batches of the epoch, or in all if it has
  /// fewer.
  std::vector<std::vector<int64_t>> first_batches(int64_t steps);
  /// Drops the prefetched batches. Prefetching starts again when a batch is asked for.
  void drop_prefetched();
  /// Returns whether all worker threads are idle.
  bool is_idle() const;
  /// Lets loaders that run in turn use one pool. It must be called before the first batch.
  void use_buffers(std::shared_ptr<BufferPool> buffers);
  BusyTime& busy_time() const { return *busy_; }

  /// Gives `writer` the index entry of every image. It must be called before the first batch.
  void record_index(std::shared_ptr<IndexFileWriter> writer);

  const Pipeline& pipeline() const { return pipeline_; }
  /// Returns the executor to which a front end must connect remote workers, or null.
  std::shared_ptr<RemoteExecutor> remote_executor() const;
  /// Returns the executor to which a front end may connect worker processes, or null.
  std::shared_ptr<ProcessExecutor> process_executor();

  /// Returns the names in a batch, or null if they cannot be known without data.
  Value field_names() const { return pipeline_.field_names(); }
  Value spec();
  std::string explain() const;
  /// Returns what has kept the cache or an executor from working so far.
  std::vector<std::string> problems() const;
  std::string index_problem() const;
  Value statistics() const;
  std::vector<DataError> bad_samples() const;

  /// Ends all threads. With `timeout`, it waits no longer than that for user code to return.
  void close(std::optional<Clock::duration> timeout = std::nullopt);

 private:
  using Lock = std::unique_lock<ForkSafeMutex>;

  /// Totals over the batches that have been delivered.
  struct Totals {
    std::map<int64_t, DataError> bad_samples;
    int64_t batches = 0;
    int64_t samples = 0;
    int64_t failures = 0;
    SampleCounts counts;
    Clock::duration waited{};
  };

  /// Everything that belongs to one process. A forked child abandons all of it, since the threads
  /// and the holders of the locks exist only in the parent.
  struct ProcessState {
    ForkDetector owner = {};
    std::shared_ptr<IndexStore> indexes;
    /// Null once the loader is closed, and in a forked child until it asks for a batch.
    std::shared_ptr<Runtime> runtime = nullptr;
    /// Null until a batch is asked for.
    std::unique_ptr<Prefetcher> prefetcher = nullptr;
    std::shared_ptr<BufferPool> borrowed_buffers = nullptr;
  };

  class Polling;

  bool is_stream() const { return as_stream(pipeline_.source()) != nullptr; }
  Sharding sharding() const;
  DefaultSeed::Family seed_family();
  int64_t take_seed(bool is_final, const std::shared_ptr<IteratorState>& loop = nullptr);
  Prefetcher& prefetcher(int64_t seed);
  void open_runtime(bool is_forked);
  void recover_from_fork();
  // These two return null if this process has none.
  const Runtime* live_runtime() const;
  const Prefetcher* live_prefetcher() const;
  int threads() const;
  static Dict statistics_of(const Runtime& runtime);
  /// Waits for `job`, or if that is null for the samples that it needs.
  Poll await(Lock& lock, const BatchJob* job);
  Batch& result_of(BatchJob& job);
  Batch deliver(EpochBatchJob& job);
  void check_error_rate(const EpochBatchJob& job);

  const Settings settings_;
  const Pipeline pipeline_;
  const std::optional<CachePlan> cache_plan_;
  const std::shared_ptr<BusyTime> busy_ = std::make_shared<BusyTime>();

  mutable ForkSafeMutex mutex_;
  EpochOrders orders_;
  std::optional<World> process_group_;
  std::optional<World> world_;  ///< Fixed by the first batch.
  ProcessState process_;
  /// What the runtime had counted when the loader was closed.
  Dict final_statistics_;
  bool closed_ = false;
  bool polling_ = false;
  bool is_on_demand_ = false;

  PositionTracker position_;
  DefaultSeed default_seed_;
  /// Every poll needs this key, which changes only if a Python dataset grows.
  struct {
    int64_t source_size = -1;
    uint64_t key = 0;
  } family_key_;

  Totals totals_;
  int64_t latest_batch_samples_ = 0;
  // These two are reset after an epoch's worth of samples, wherever iterators start and end.
  int64_t recent_samples_ = 0;
  int64_t recent_failures_ = 0;
};

}  // namespace feedline
