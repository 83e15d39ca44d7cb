// How the dispatcher queues, batches, retries and finishes tasks. placement.cc chooses their DPUs.

#include "executors/pim/host/dispatcher.h"

#include <algorithm>
#include <limits>

namespace feedline::pim {
namespace {

constexpr int kMaxOwnFaults = 2;
// A task is seldom why a DPU dies, but one bad task must not be able to kill every DPU in turn.
constexpr int kMaxDpuDeaths = 3;

/// The MRAM and the predicted cost that the round being built uses on one DPU.
struct DpuUsage {
  void add(const QueuedTask& queued) {
    const Footprint& footprint = queued.footprint;
    inbound += footprint.inbound(queued.sends_input);
    written += footprint.output + footprint.even + footprint.odd;
    scratch = std::max(scratch, footprint.scratch);
    cost += queued.cost;
  }

  int64_t inbound = 0;
  int64_t written = 0;
  int64_t scratch = 0;
  double cost = 0;
  /// Whether this DPU takes no further task in the round.
  bool closed = false;
};

}  // namespace

Dispatcher::Dispatcher(std::span<const int> rank_sizes, const DispatchLimits& limits)
    : limits_(limits),
      top_(std::min<int64_t>(limits.mram_bytes, kMramBytes) / 8 * 8 - kLargestDma),
      running_cost_(rank_sizes.size()) {
  for (int rank = 0; rank < std::ssize(rank_sizes); ++rank) {
    for (int dpu = 0; dpu < rank_sizes[rank]; ++dpu) {
      dpus_.push_back({.rank = rank, .resident_start = top_, .work_bytes = limits.work_bytes});
    }
    first_dpu_.push_back(static_cast<int>(dpus_.size()));
  }
  statistics_.dpus = first_dpu_.back();
}

std::span<Dispatcher::DpuState> Dispatcher::dpus_of(int rank) {
  return std::span(dpus_).first(first_dpu_[rank + 1]).subspan(first_dpu_[rank]);
}

void Dispatcher::add(std::unique_ptr<QueuedTask> queued) {
  queued->number = submissions_++;
  pending_.push_back(std::move(queued));
}

bool Dispatcher::has_pending(int64_t sequence) const {
  return std::ranges::any_of(pending_,
                             [&](const auto& queued) { return queued->task.sequence <= sequence; });
}

bool Dispatcher::has_full_round() const {
  return std::ssize(pending_) >= int64_t{limits_.full_round} * statistics_.dpus;
}

bool Dispatcher::has_work(int rank) const {
  return std::any_of(dpus_.begin() + first_dpu_[rank], dpus_.begin() + first_dpu_[rank + 1],
                     [](const DpuState& state) { return !state.queue.empty(); });
}

void Dispatcher::abandon(std::unique_ptr<QueuedTask> queued) {
  ++statistics_.tasks_abandoned;
  queued->outcome.reason = "Pim: the task was abandoned";
  finished_.push_back(std::move(queued));
}

Assignment Dispatcher::begin_round(int rank) {
  const std::span<DpuState> states = dpus_of(rank);
  std::vector<std::pair<std::unique_ptr<QueuedTask>*, size_t>> waiting;
  for (size_t dpu = 0; dpu < states.size(); ++dpu) {
    for (auto& queued : states[dpu].queue) {
      if (queued->task.abandoned && queued->task.abandoned()) {
        abandon(std::exchange(queued, nullptr));
      } else {
        waiting.emplace_back(&queued, dpu);
      }
    }
  }
  std::ranges::sort(waiting, {}, [](const auto& entry) {
    return std::pair((*entry.first)->task.sequence, (*entry.first)->number);
  });

  // Outputs start at the same offset on all DPUs, after the longest inbound part. On every DPU of
  // the round, they must still end below the resident inputs.
  Assignment round(states.size());
  std::vector<DpuUsage> usages(states.size());
  std::unordered_set<uint64_t> arriving;
  int64_t longest_inbound = 0;
  int64_t least_room = std::numeric_limits<int64_t>::max();
  for (const auto& [entry, dpu] : waiting) {
    QueuedTask& queued = **entry;
    const uint64_t key = queued.task.resident_key.value_or(0);
    queued.sends_input =
        !queued.resident_offset || !(residents_.at(key).stored || arriving.contains(key));
    DpuUsage usage = usages[dpu];
    usage.add(queued);
    const int64_t inbound = std::max(longest_inbound, usage.inbound);
    const int64_t room =
        std::min(least_room, states[dpu].resident_start - usage.written - usage.scratch);
    const bool alone = queued.faulted_on >= 0;
    if (usage.closed || inbound > room || (alone && !round[dpu].empty())) {
      usages[dpu].closed = true;
      continue;
    }
    longest_inbound = inbound;
    least_room = room;
    if (queued.resident_offset) arriving.insert(key);
    round[dpu].push_back(std::move(*entry));
    usage.closed = alone || std::ssize(round[dpu]) >= limits_.longest_round;
    usages[dpu] = usage;
    running_cost_[rank] = std::max(running_cost_[rank], usage.cost);
  }
  for (DpuState& state : states) {
    std::erase(state.queue, nullptr);
    state.queued_cost = 0;
    for (const auto& queued : state.queue) state.queued_cost += queued->cost;
  }
  return round;
}

void Dispatcher::succeed(std::unique_ptr<QueuedTask> queued) {
  if (!queued->sends_input) ++statistics_.resident_hits;
  if (const auto key = queued->task.resident_key; key && queued->resident_offset) {
    Resident& resident = residents_.at(*key);
    if (!std::exchange(resident.stored, true)) {
      ++statistics_.resident_inputs;
      statistics_.resident_bytes += resident.bytes;
    }
  }
  ++statistics_.tasks_done;
  queued->outcome.done = true;
  finished_.push_back(std::move(queued));
}

void Dispatcher::reject(std::unique_ptr<QueuedTask> queued, std::string reason) {
  ++statistics_.tasks_rejected;
  queued->outcome.reason = std::move(reason);
  finished_.push_back(std::move(queued));
}

void Dispatcher::retry(std::unique_ptr<QueuedTask> queued) {
  ++statistics_.retries;
  to_reassign_.push_back(std::move(queued));
}

void Dispatcher::fault(int rank, int dpu, QueuedTasks queued_tasks, const std::string& cause,
                       bool dead) {
  const int dpu_id = first_dpu_[rank] + dpu;
  if (!dpus_[dpu_id].alive) return;
  ++statistics_.faults;
  for (auto& queued : queued_tasks) {
    if (!dead) queued->faulted_on = dpu_id;
    const bool may_retry = dead ? ++queued->dpu_deaths < kMaxDpuDeaths
                                : queued_tasks.size() > 1 || ++queued->own_faults < kMaxOwnFaults;
    if (may_retry) {
      retry(std::move(queued));
      continue;
    }
    if (const auto key = queued->task.resident_key) banned_.insert(*key);
    reject(std::move(queued), cause);
  }
  if (dead) {
    retire(dpu_id, cause);
  } else {
    clear(dpu_id);
  }
}

void Dispatcher::retire_rank(int rank, const std::string& cause) {
  for (int dpu_id = first_dpu_[rank]; dpu_id < first_dpu_[rank + 1]; ++dpu_id) {
    retire(dpu_id, cause);
  }
}

void Dispatcher::retire(int dpu_id, const std::string& cause) {
  if (!std::exchange(dpus_[dpu_id].alive, false)) return;
  --statistics_.dpus;
  ++statistics_.retired_dpus;
  last_loss_ = cause;
  clear(dpu_id);
}

void Dispatcher::clear(int dpu_id) {
  DpuState& old = dpus_[dpu_id];
  if (old.resident_start != top_) {
    std::erase_if(residents_, [&](const auto& entry) {
      const Resident& resident = entry.second;
      if (resident.dpu_id == dpu_id && resident.stored) {
        --statistics_.resident_inputs;
        statistics_.resident_bytes -= resident.bytes;
      }
      return resident.dpu_id == dpu_id;
    });
  }
  std::ranges::move(old.queue, std::back_inserter(to_reassign_));
  old = {.rank = old.rank,
         .alive = old.alive,
         .resident_start = top_,
         .work_bytes = limits_.work_bytes};
}

void Dispatcher::end_round(int rank, const Work& work) {
  running_cost_[rank] = 0;
  statistics_.work += work;
  assign_all(std::exchange(to_reassign_, {}));
}

void Dispatcher::abandon_all() {
  const auto abandon_each = [&](QueuedTasks& queued_tasks) {
    for (auto& queued : std::exchange(queued_tasks, {})) abandon(std::move(queued));
  };
  abandon_each(pending_);
  abandon_each(to_reassign_);
  for (DpuState& state : dpus_) abandon_each(state.queue);
}

Statistics Dispatcher::statistics() const {
  Statistics statistics = statistics_;
  int last_rank = -1;
  for (const DpuState& state : dpus_) {
    if (state.alive && std::exchange(last_rank, state.rank) != state.rank) ++statistics.ranks;
  }
  return statistics;
}

}  // namespace feedline::pim
