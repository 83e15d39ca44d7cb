#pragma once

#include <memory>
#include <optional>

#include "runtime/scheduler.h"

namespace feedline {

/// Runs jobs of one pipeline. It owns the worker threads, the fetchers, the executors and the open
/// cache. None of these survives a fork.
///
/// One thread at a time may call `start` or `stop`. After `start`, any thread may call the rest.
class Runtime {
 public:
  struct Options {
    std::optional<CachePlan> cache = std::nullopt;
    std::shared_ptr<BusyTime> busy = std::make_shared<BusyTime>();
    std::shared_ptr<IndexStore> indexes =
        std::make_shared<IndexStore>(IndexStore::Location::from_environment());
    /// Whether this process is a fork of the one that made the loader.
    bool is_forked = false;
  };

  /// Opens the executors, so that a missing device is reported early, but starts no worker thread.
  Runtime(const Pipeline& pipeline, const Settings& settings, Options options);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime() { stop(std::nullopt); }

  /// Starts the executors. The first call also opens the cache and starts `threads` workers.
  void start(int threads, const StreamInfo& stream = {});
  /// Ends all threads. After `timeout`, it detaches those that user code or a server keeps busy.
  void stop(std::optional<Clock::duration> timeout);

  std::shared_ptr<const PipelineContext> context() const { return context_; }
  const ExecutorSet& executors() const { return context_->executors; }
  /// Returns the scheduler, or null before `start`.
  const Scheduler* scheduler() const { return scheduler_.get(); }

  /// Passes a job to the executors and the worker threads, and returns at once.
  void submit(const std::shared_ptr<Job>& job);
  /// Submits a job and waits until it is done. Throws if the thread is interrupted or the runtime
  /// is stopped.
  void run(const std::shared_ptr<Job>& job);

 private:
  std::shared_ptr<PipelineContext> context_;
  std::optional<CachePlan> cache_;
  std::unique_ptr<Scheduler> scheduler_;
  std::atomic<bool> is_stopped_ = false;
};

}  // namespace feedline
