#pragma once

#include <cstdint>
#include <memory>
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
  Task task;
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
  virtual ~Replay() = default;

  /// Queues a task like the one that `recording` was made from. `recording` must outlive this
  /// object.
  virtual void add(Task task, const Recording& recording) = 0;
  /// Runs all queued tasks together. Each receives its recorded output.
  virtual void run() = 0;
  virtual Statistics statistics() const = 0;
};

/// Returns a Replay on one rank of `dpus` DPUs.
std::unique_ptr<Replay> make_replay(int dpus, const DispatchLimits& limits);

}  // namespace feedline::pim
