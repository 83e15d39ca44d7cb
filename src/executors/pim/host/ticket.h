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

/// The program that moves an input to its resident place. It also probes a DPU after a fault.
inline constexpr std::string_view kKeepResident = "keep_resident";
inline constexpr int64_t kKeepJobBytes = sizeof(FlJob) + sizeof(int64_t);

struct Outcome {
  /// Whether `read_output` has taken the result. If not, run the task elsewhere.
  bool done = false;
  std::string reason = {};
};

/// What a task takes of a DPU's MRAM during a round, in bytes.
struct Footprint {
  explicit Footprint(const Task& task);

  /// The jobs, and perhaps the input.
  int64_t inbound(bool sends_input) const { return jobs + (sends_input ? input : 0); }
  /// With the input, or without.
  int64_t total(bool sends_input) const {
    return inbound(sends_input) + output + even + odd + scratch;
  }

  int64_t input = 0;
  /// With room for one of kKeepResident.
  int64_t jobs = 0;
  int64_t output = 0;
  /// The passes before the last write to these two in turn.
  int64_t even = 0;
  int64_t odd = 0;
  int64_t scratch = 0;
};

/// A task on its way through the runtime.
struct Ticket {
  Ticket(Task task, std::function<void(const Outcome&)> finished);

  Task task;
  std::function<void(const Outcome&)> finished;
  Footprint footprint;
  /// At least 1.
  double cost = 1;
  /// Counts submissions.
  int64_t number = 0;

  /// Where its input is, or will be, on the DPU that it is queued for.
  std::optional<int64_t> resident_offset;
  /// Set for a round.
  bool sends_input = true;

  /// The last DPU that faulted while it was there, or -1. From then on it runs alone, so that a
  /// further fault is its own.
  int faulted_on = -1;
  int own_faults = 0;
  int deaths_seen = 0;
  Outcome outcome;
};

using Tickets = std::vector<std::unique_ptr<Ticket>>;

}  // namespace feedline::pim
