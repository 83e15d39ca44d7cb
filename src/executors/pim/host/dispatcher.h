#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "executors/pim/host/statistics.h"
#include "executors/pim/host/ticket.h"

namespace feedline::pim {

struct DispatchLimits {
  /// Of each DPU's MRAM. Tests make it small.
  int64_t mram_bytes = kMramBytes;
  /// Of that, what resident inputs leave free for rounds. A larger task raises it on its DPU.
  int64_t work_bytes = 6 << 20;
  /// This many tasks a DPU start a round without a flush.
  int full_round = 8;
  /// A round takes no more on one DPU. It bounds the wait for a launch that cannot be stopped.
  int longest_round = 32;
};

/// The tasks of one round of one rank: a list for each DPU.
using Assignment = std::vector<Tickets>;

/// Decides which DPU runs each task, and in which round, and knows what is resident. It touches no
/// device and no thread: the runtime calls it under one lock.
///
/// Resident inputs fill MRAM from the top down, and a round works from the bottom up.
class Dispatcher {
 public:
  Dispatcher(std::span<const int> rank_sizes, const DispatchLimits& limits);

  void add(std::unique_ptr<Ticket> ticket);
  bool has_full_round() const;
  /// Whether a task up to `sequence` has been added, but not yet spread.
  bool holds_back(int64_t sequence) const;
  /// Queues each task that was added for a DPU.
  void spread() { place_all(std::exchange(added_, {})); }

  bool has_work(int rank) const;
  /// It may be empty, if the tasks were abandoned.
  Assignment begin_round(int rank);

  // What happened in a round. Once all its tickets are back, `end_round` spreads those to retry.

  void succeed(std::unique_ptr<Ticket> ticket);
  void refuse(std::unique_ptr<Ticket> ticket, std::string reason);
  /// For a task that was not to blame, or never ran.
  void retry(std::unique_ptr<Ticket> ticket);
  /// Also forgets what the DPU held, since a program that faults may have overwritten it.
  void fault(int rank, int dpu, Tickets tickets, const std::string& cause, bool dead);
  void retire_rank(int rank, const std::string& cause);
  void end_round(int rank, const Work& work);

  void abandon_all();
  /// The tickets whose outcome is known.
  Tickets take_finished() { return std::exchange(finished_, {}); }
  Statistics statistics() const;

 private:
  struct Slot {
    int rank = 0;
    bool alive = true;
    Tickets queue;
    double queued_cost = 0;
    /// Resident inputs lie above this.
    int64_t ceiling = 0;
    int64_t work_bytes = 0;
    /// What its resident inputs cost when they came, which predicts later epochs.
    double resident_cost = 0;
  };

  struct Resident {
    int slot = 0;
    int64_t offset = 0;
    int64_t bytes = 0;
    /// False while the place is only reserved.
    bool stored = false;
  };

  std::span<Slot> slots_of(int rank);
  // Each of these three returns a slot, or -1: where the input is, where it will stay, or any.
  int follow(Ticket& ticket, const Resident& resident) const;
  int settle(Ticket& ticket, uint64_t key);
  int least_loaded(const Ticket& ticket) const;
  void place(std::unique_ptr<Ticket> ticket);
  void place_all(Tickets tickets);
  void abandon(std::unique_ptr<Ticket> ticket);
  void clear(int slot);
  void retire(int slot, const std::string& cause);

  DispatchLimits limits_;
  /// A DMA may read past the end of what it needs, so the top of MRAM stays empty.
  int64_t top_;
  std::vector<Slot> slots_;
  /// The first slot of each rank, and then the number of slots.
  std::vector<int> first_slot_{0};
  /// For each rank, the cost on the busiest DPU of the round under way.
  std::vector<double> running_cost_;
  Tickets added_;
  /// Those that need another DPU.
  Tickets displaced_;
  Tickets finished_;
  std::unordered_map<uint64_t, Resident> residents_;
  /// The inputs of tasks that kept faulting.
  std::unordered_set<uint64_t> banned_;
  /// Over all inputs that were ever made resident.
  double placed_cost_ = 0;
  double placed_bytes_ = 0;
  int64_t submissions_ = 0;
  std::string last_loss_;
  Statistics statistics_;
};

}  // namespace feedline::pim
