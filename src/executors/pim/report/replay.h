#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "executors/pim/host/runtime.h"

// Simulating a full rank takes minutes. So each task is simulated once, and then replayed any
// number of times through the real runtime, which assigns, pads and launches it as on hardware.

namespace feedline::pim {

/// What one task did, alone on a simulated DPU.
struct Recording {
  /// The task without its callbacks.
  Task outline;
  /// The counters of each pass. Neighbouring passes with the same program run in one launch, whose
  /// counters go to the first of them.
  std::vector<Counters> passes;
  std::vector<uint8_t> output;
};

/// Simulates `task`, and calls its callbacks. Returns nothing if a DPU cannot run it.
std::optional<Recording> record(const Task& task);

/// Runs tasks through a runtime whose rank computes nothing, and only returns recorded counters.
class Replay {
 public:
  explicit Replay(int dpus = kDpusPerRank, const DispatchLimits& limits = {});

  /// Queues a task like the one that `recording` was made from. `recording` must outlive this
  /// object.
  void add(Task task, const Recording& recording);
  /// Runs all queued tasks together. Each receives its recorded output.
  void run();

  Statistics statistics() const { return runtime_.statistics(); }

 private:
  int longest_round_;
  /// An upper bound on the bytes of jobs in each DPU's MRAM. The rank stores only that many.
  int64_t job_bytes_ = 0;
  std::vector<Task> tasks_;
  Runtime runtime_;
};

}  // namespace feedline::pim
