#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "executors/pim/host/runtime.h"

// To simulate a full rank takes minutes. So tasks are simulated once each, and then replayed in any
// number through the real runtime, which places, pads and launches them as it would on hardware.

namespace feedline::pim {

/// What one task did, alone on a simulated DPU.
struct Recording {
  /// The task without its functions.
  Task outline;
  /// For each pass. Neighbours with one program share a launch, which the first of them gets.
  std::vector<Counters> passes;
  std::vector<uint8_t> output;
};

/// Runs `task`, with its functions. Nothing if a DPU cannot do it.
std::optional<Recording> record(const Task& task);

/// A rank that computes nothing: a launch only returns the recorded counters of its jobs.
class Replay {
 public:
  explicit Replay(int dpus = kDpusPerRank, const DispatchLimits& limits = {});

  /// `task` is one like that of `recording`, which must outlive this.
  void add(Task task, const Recording& recording);
  /// Runs all that were added, together. Each reads its recorded output.
  void run();

  Statistics statistics() const { return runtime_.statistics(); }

 private:
  int longest_round_;
  /// How much of each DPU's MRAM may hold jobs. The rank keeps no more than that.
  int64_t job_bytes_ = 0;
  std::vector<Task> tasks_;
  Runtime runtime_;
};

}  // namespace feedline::pim
