#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/threads/process.h"
#include "executors/pim/host/dispatcher.h"
#include "executors/pim/host/rank.h"

namespace feedline::pim {

/// The DPUs of 128 DIMMs, which is more than any machine holds.
inline constexpr int kMaxDpus = 16384;

struct RuntimeOptions {
  /// The number of DPUs. 0 means all free hardware, or one simulated rank.
  int dpus = kDpusPerRank;
  bool simulate = false;
  /// The number of threads that simulate. 0 means default_threads().
  int threads = 0;
  DispatchLimits limits = {};
  /// Injects failures into simulated DPUs, for tests.
  FailureInjector inject = nullptr;
};

/// Runs tasks on DPUs, simulated or real. Any thread may call it.
///
/// Each rank has a thread, which runs the tasks queued for its DPUs together as a round. A task's
/// callbacks run on those threads. `write_input` is called again if the task is retried.
class TaskRunner {
 public:
  /// Calls `stop`. In a forked child it does nothing.
  virtual ~TaskRunner() = default;

  /// Queues a task. It starts after `flush`, or once there are enough tasks for a full round.
  /// `finished` is called once, with no lock held, perhaps before this returns. It may submit, but
  /// must neither throw nor destroy the runner.
  virtual void submit(Task task, std::function<void(const Outcome&)> finished) = 0;
  /// Starts all pending tasks without waiting for a full round, if the sequence of any of them is
  /// at most `sequence`.
  virtual void flush(int64_t sequence) = 0;
  /// Stops a simulation at once, or waits for the running launch on hardware. Unfinished tasks, and
  /// any that are submitted later, finish as not done.
  virtual void stop() = 0;
  /// Returns statistics that include every task whose `finished` callback has been called.
  virtual Statistics statistics() const = 0;
};

/// The only TaskRunner. The engine uses the interface, since this class is in the module.
class Runtime final : public TaskRunner {
 public:
  /// Opens the DPUs, or throws a DeviceError that says what is missing.
  explicit Runtime(const RuntimeOptions& options);
  Runtime(Ranks ranks, const DispatchLimits& limits);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime() override;

  void submit(Task task, std::function<void(const Outcome&)> finished) override;
  void flush(int64_t sequence) override;
  void stop() override;
  Statistics statistics() const override;

  /// Submits the tasks, flushes, and waits for their outcomes. If the caller is interrupted, this
  /// throws, and the tasks' callbacks are not called after that.
  std::vector<Outcome> run(std::span<const Task> tasks);

 private:
  class Impl;

  Impl& impl() const;

  ForkDetector process_;
  std::unique_ptr<Impl> impl_;
};

/// Runs one task alone on one simulated DPU, with nothing resident, and returns its counters.
/// Throws DeviceError if the task fails.
Counters measure(const Task& task);

}  // namespace feedline::pim
