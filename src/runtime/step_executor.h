#pragma once

#include <exception>
#include <memory>
#include <optional>

#include "pipeline/work_item.h"
#include "runtime/executor.h"
#include "runtime/slot_queue.h"

namespace feedline {

/// The time that another process has spent on a sample.
struct WorkTimes {
  Clock::duration reading = {};
  Clock::duration steps = {};
};

/// A sample that a StepExecutor is to read, or to take through some steps, or both.
struct StepTask {
  WorkItem item;
  /// The sample so far, with no work pending, or nothing if it must be read first. The executor
  /// replaces it by the result.
  std::optional<PartialSample> sample = std::nullopt;
  /// How many of the pipeline's steps the result has been through, at least.
  size_t end = 0;
  /// Whether the result is to be what the cache keeps. `end` is then ignored.
  bool is_for_cache = false;

  // The executor sets these three.
  std::exception_ptr failure = nullptr;
  int64_t read_bytes = 0;
  WorkTimes times = {};

  /// The number of the sample's job. Lower numbers are needed sooner.
  int64_t sequence = 0;
  /// The executor ends the task by giving `slot` to this queue's workers.
  std::shared_ptr<SlotQueue> queue = nullptr;
  int64_t slot = 0;
};

/// An executor that applies steps itself, where others only compute the work that steps have
/// planned. So it can run the user's code. A loader has at most one.
class StepExecutor : public Executor {
 public:
  /// Returns whether this executor must read the sample at `index`.
  virtual bool reads(int64_t index) const = 0;
  /// Returns whether it takes its segments. If not, the worker threads run them.
  virtual bool applies_steps() const = 0;
  /// Starts a task. It may drop one whose queue is cancelled.
  virtual void start_task(std::shared_ptr<StepTask> task) = 0;
};

}  // namespace feedline
