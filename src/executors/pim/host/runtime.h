#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/threads/process.h"
#include "executors/pim/host/dispatcher.h"
#include "executors/pim/host/rank.h"

namespace feedline::pim {

/// 128 DIMMs, which is more than any machine holds.
inline constexpr int kMostDpus = 16384;

struct RuntimeOptions {
  /// With 0, all the hardware that is free, or one simulated rank.
  int dpus = kDpusPerRank;
  bool simulate = false;
  /// The cores that simulate. With 0, this process's share.
  int threads = 0;
  DispatchLimits limits = {};
  /// For simulated DPUs.
  FailureInjector inject = nullptr;
};

/// Runs tasks on DPUs, simulated or real. Any thread may call it.
///
/// Each rank has a thread, which takes all that is queued for its DPUs into a round. A task's
/// functions are called on those threads, and `write_input` again if the task is retried.
class Runtime {
 public:
  /// Throws a DeviceError that says what is missing.
  explicit Runtime(const RuntimeOptions& options);
  Runtime(Ranks ranks, const DispatchLimits& limits);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  /// Stops a simulation at once, and waits for a launch on hardware. Unfinished tasks finish as not
  /// done. In a forked child it does nothing.
  ~Runtime();

  /// The task waits for `flush`, or until there are enough for a full round. `finished` is called
  /// once, perhaps before this returns, and with no lock held. It may submit, but must neither
  /// throw nor destroy the runtime.
  void submit(Task task, std::function<void(const Outcome&)> finished);
  /// Says that no more tasks are coming for now. It does nothing unless one up to `sequence` waits.
  void flush(int64_t sequence = INT64_MAX);
  /// As the destructor does. Later tasks finish at once, as not done.
  void stop();

  /// Submits, flushes and waits. If `check_interrupt` throws, so does this, and the tasks'
  /// functions are not called after that.
  std::vector<Outcome> run(std::span<const Task> tasks);

  /// It includes every task whose `finished` has been called.
  Statistics statistics() const;

 private:
  class Core;

  Core& core() const;

  ForkDetector process_;
  std::unique_ptr<Core> core_;
};

/// The counters of one task, alone on one simulated DPU, with nothing resident. Throws a
/// DeviceError if it is not done.
Counters measure(const Task& task);

}  // namespace feedline::pim
