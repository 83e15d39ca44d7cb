#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "executors/pim/dpu/job.h"
#include "executors/pim/host/task.h"

namespace feedline::pim {

/// The program that copies an input to its resident offset. It also probes a DPU after a fault.
inline constexpr std::string_view kKeepResident = "keep_resident";
inline constexpr int64_t kKeepJobBytes = sizeof(FlJob) + sizeof(int64_t);

struct Outcome {
  /// Whether `read_output` has received the result. If not, the task must run elsewhere.
  bool done = false;
  std::string reason = {};
};

/// The bytes of a DPU's MRAM that a task uses during a round.
struct Footprint {
  explicit Footprint(const Task& task);

  /// Returns the bytes that the host sends: the jobs, and the input if `sends_input`.
  int64_t inbound(bool sends_input) const { return jobs + (sends_input ? input : 0); }
  /// Returns all bytes that the task uses, apart from a resident input.
  int64_t total(bool sends_input) const {
    return inbound(sends_input) + output + even + odd + scratch;
  }

  int64_t input = 0;
  /// The jobs of the passes, and room for one job of kKeepResident.
  int64_t jobs = 0;
  int64_t output = 0;
  /// The passes before the last write to these two buffers in turn.
  int64_t even = 0;
  int64_t odd = 0;
  int64_t scratch = 0;
};

/// A submitted task, with the state that the dispatcher keeps for it.
struct QueuedTask {
  QueuedTask(Task task, std::function<void(const Outcome&)> finished);

  Task task;
  std::function<void(const Outcome&)> finished;
  Footprint footprint;
  /// The predicted cycles of all passes, plus 1 so that it is never zero.
  double cost = 1;
  /// The task's position in the order of submission.
  int64_t number = 0;

  /// The MRAM offset at which the input is, or will be, resident on the DPU that the task is queued
  /// for.
  std::optional<int64_t> resident_offset;
  /// Whether the round must send the input.
  bool sends_input = true;

  /// The last DPU that faulted while it held this task, or -1. After a fault the task runs alone on
  /// a DPU, so that a further fault can be blamed on it.
  int faulted_on = -1;
  /// How often a DPU faulted with only this task.
  int own_faults = 0;
  /// How many DPUs died while they held this task.
  int dpu_deaths = 0;
  Outcome outcome;
};

using QueuedTasks = std::vector<std::unique_ptr<QueuedTask>>;

}  // namespace feedline::pim
