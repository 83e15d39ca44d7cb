#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "executors/pim/host/queued_task.h"
#include "executors/pim/host/statistics.h"

namespace feedline::pim {

struct DispatchLimits {
  /// How much of each DPU's MRAM is used. Tests make it small.
  int64_t mram_bytes = kMramBytes;
  /// How much of that MRAM resident inputs must leave free for rounds. A task that needs more
  /// raises the limit on its own DPU.
  int64_t work_bytes = 6 << 20;
  /// A round starts without a flush once this many tasks per DPU are pending.
  int full_round = 8;
  /// The most tasks per DPU in one round. It bounds the wait for a launch that cannot be stopped.
  int longest_round = 32;
};

/// The tasks of one round of one rank: a list for each DPU.
using Assignment = std::vector<QueuedTasks>;

/// Decides which DPU runs each task and in which round, and tracks the resident inputs: those that
/// stay in MRAM for later epochs. It uses no device and no thread. The runtime calls it under a
/// lock.
///
/// Resident inputs fill MRAM from the top down, and a round uses it from the bottom up.
class Dispatcher {
 public:
  Dispatcher(std::span<const int> rank_sizes, const DispatchLimits& limits);

  /// Adds a task to the pending ones, which have no DPU yet.
  void add(std::unique_ptr<QueuedTask> queued);
  bool has_full_round() const;
  /// Returns whether a task whose sequence is at most `sequence` is still pending.
  bool has_pending(int64_t sequence) const;
  /// Moves every pending task to the queue of a DPU.
  void assign_pending() { assign_all(std::exchange(pending_, {})); }

  bool has_work(int rank) const;
  /// Takes the tasks of the rank's next round from its DPUs' queues. The result is empty if all of
  /// them were abandoned.
  Assignment begin_round(int rank);

  // The runtime reports each task of a round with one of these, and then calls `end_round`.

  void succeed(std::unique_ptr<QueuedTask> queued);
  /// Finishes a task as not done, so that its submitter runs it elsewhere.
  void reject(std::unique_ptr<QueuedTask> queued, std::string reason);
  /// Schedules another attempt at a task that never ran, or did not cause the failure.
  void retry(std::unique_ptr<QueuedTask> queued);
  /// Retries or rejects the tasks of a DPU that faulted. Its resident inputs are forgotten, since a
  /// faulting program may have overwritten them. A `dead` DPU is never used again.
  void fault(int rank, int dpu, QueuedTasks queued_tasks, const std::string& cause, bool dead);
  void retire_rank(int rank, const std::string& cause);
  /// Adds the round's work to the statistics, and assigns the tasks that are to be retried.
  void end_round(int rank, const Work& work);

  void abandon_all();
  /// Removes and returns the tasks whose outcome is known.
  QueuedTasks take_finished() { return std::exchange(finished_, {}); }
  Statistics statistics() const;

 private:
  struct DpuState {
    int rank = 0;
    bool alive = true;
    QueuedTasks queue;
    double queued_cost = 0;
    /// The lowest MRAM offset that resident inputs occupy.
    int64_t resident_start = 0;
    /// How much MRAM must stay free of resident inputs.
    int64_t work_bytes = 0;
    /// The cost of the tasks that first brought the resident inputs. It predicts later epochs.
    double resident_cost = 0;
  };

  struct Resident {
    int dpu_id = 0;
    int64_t offset = 0;
    int64_t bytes = 0;
    /// False while the memory is reserved but not yet written.
    bool stored = false;
  };

  std::span<DpuState> dpus_of(int rank);
  /// Returns the DPU that holds the task's input, or -1 if the task cannot use that copy.
  int use_resident_input(QueuedTask& queued, const Resident& resident) const;
  /// Reserves MRAM for the task's input on some DPU, and returns that DPU, or -1 if none has room.
  int reserve_resident_input(QueuedTask& queued, uint64_t key);
  /// Returns the DPU with the least queued work among those with room for the task, or -1.
  int least_loaded(const QueuedTask& queued) const;
  void assign(std::unique_ptr<QueuedTask> queued);
  void assign_all(QueuedTasks queued_tasks);
  void abandon(std::unique_ptr<QueuedTask> queued);
  /// Forgets a DPU's resident inputs, and marks its queued tasks for reassignment.
  void clear(int dpu_id);
  void retire(int dpu_id, const std::string& cause);

  DispatchLimits limits_;
  /// The end of usable MRAM. A DMA may read past the end of its data, so some bytes stay empty.
  int64_t top_;
  /// All DPUs, rank by rank. A `dpu_id` is an index into this.
  std::vector<DpuState> dpus_;
  /// The id of each rank's first DPU, followed by the total number of DPUs.
  std::vector<int> first_dpu_{0};
  /// For each rank, the predicted cost on the busiest DPU of the running round.
  std::vector<double> running_cost_;
  QueuedTasks pending_;
  /// Tasks that need another DPU after a failure.
  QueuedTasks to_reassign_;
  QueuedTasks finished_;
  std::unordered_map<uint64_t, Resident> residents_;
  /// The keys of inputs whose tasks kept faulting.
  std::unordered_set<uint64_t> banned_;
  /// The total cost and size of all inputs that were ever made resident.
  double total_resident_cost_ = 0;
  double total_resident_bytes_ = 0;
  int64_t submissions_ = 0;
  /// The reason why a DPU was most recently retired.
  std::string last_loss_;
  Statistics statistics_;
};

}  // namespace feedline::pim
