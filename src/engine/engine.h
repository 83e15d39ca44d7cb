#pragma once

#include <map>
#include <memory>
#include <optional>

#include "core/process.h"
#include "engine/prefetcher.h"
#include "feedline/loader.h"

namespace feedline {

/// One iterator's part in the rules for when an epoch ends.
struct Pass {
  uint64_t number = 0;  ///< 0 until it first asks for a batch.
  bool finished = false;
};

/// A loader's position, and the rules that move it. The C++ and Python loaders both wrap this.
/// Any thread may call it.
class Engine {
 public:
  struct Poll {
    /// If false, ask again. If true and there is no batch, the epoch has none left.
    bool ready = false;
    std::optional<Batch> batch = std::nullopt;
  };

  Engine(const SourcePtr& source, std::vector<Op> ops, Settings settings);
  ~Engine();

  /// Tells of the framework's process group. A new one counts from the next batch on.
  void set_process_group(World group);

  /// Ends the epoch if another iterator has delivered part of it.
  Pass begin_pass();
  // These wait for a moment at most, so that the caller can answer signals in between.
  Poll poll_next(Pass& pass);
  Poll poll_peek();

  int64_t steps_per_epoch();
  int64_t epoch() const;
  void set_epoch(int64_t epoch);
  Value state();
  void restore(const Value& state);

  // For the profiler.
  int world_size() const;
  size_t cached_steps() const { return cache_plan_ ? cache_plan_->steps.size() : 0; }
  /// The samples in this rank's first `steps` batches of the epoch, or as many as it has.
  std::vector<std::vector<int64_t>> first_batches(int64_t steps);
  /// Drops the batches that are ready or in the making. It starts again when one is asked for.
  void rest();
  /// Whether no worker has anything to do.
  bool is_idle() const;
  /// Before the first batch, for loaders that take turns.
  void use_buffers(std::shared_ptr<BufferPool> buffers);
  BusyTime& busy_time() const { return *busy_; }

  /// With On(Ray), the place's spec, and what a front end must connect to the workers. Else null.
  Value ray_place() const { return pipeline_.cut() ? pipeline_.cut()->place : Value(); }
  std::shared_ptr<Relay> relay() const { return relay_; }

  /// The names in a batch, or null if they cannot be known without data.
  Value field_names() const { return pipeline_.field_names(); }
  Value spec() const;
  std::string explain() const;
  std::vector<std::string> warnings() const;
  /// What has kept the cache or sharing from working so far.
  std::vector<std::string> problems() const;
  std::string index_problem() const;
  Value statistics() const;
  std::vector<DataError> bad_samples() const;

  /// With `patience`, it waits no longer than that for a step of the user's to return.
  void close(std::optional<Clock::duration> patience = std::nullopt);

 private:
  using Lock = std::unique_lock<ForkSafeMutex>;

  /// What becomes of the epoch when another iterator takes over.
  enum class Takeover : uint8_t { kContinue, kNextEpoch, kRestartEpoch };

  class Polling;

  Sharding sharding() const;
  void move_to(Progress progress);
  void retire_active_pass();
  Prefetcher& prefetcher();
  void recover_from_fork();
  Poll await(Lock& lock, const BatchJob& job);
  Batch deliver(BatchJob& job, Pass& pass);

  const Settings settings_;
  const Pipeline pipeline_;
  const std::optional<CachePlan> cache_plan_;
  const std::shared_ptr<BusyTime> busy_ = std::make_shared<BusyTime>();

  mutable ForkSafeMutex mutex_;
  EpochOrders orders_;
  std::optional<World> process_group_;
  std::optional<World> world_;  ///< Settled by the first batch.
  std::shared_ptr<IndexStore> indexes_ =
      std::make_shared<IndexStore>(IndexStore::Location::from_environment());
  Devices devices_;
  Dict last_device_statistics_;  ///< Once they are closed.
  std::shared_ptr<const SampleReader> reader_;
  std::shared_ptr<ReadAhead> read_ahead_;
  std::shared_ptr<BufferPool> lent_buffers_;
  std::shared_ptr<Relay> relay_;
  std::shared_ptr<Prefetcher> prefetcher_;
  bool closed_ = false;
  ProcessMark process_;
  bool polling_ = false;

  Progress progress_;
  Progress start_;  ///< Where this epoch was taken up: at its first position, or a restored one.
  Takeover takeover_ = Takeover::kContinue;
  uint64_t passes_ = 0;
  uint64_t active_pass_ = 0;

  std::map<int64_t, DataError> bad_samples_;
  int64_t batches_ = 0;
  int64_t samples_ = 0;
  int64_t failures_ = 0;
  Tally tally_;
  Clock::duration waited_{};
};

}  // namespace feedline
