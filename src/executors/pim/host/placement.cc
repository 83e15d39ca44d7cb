// The dispatcher's choice of a DPU for each task.

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <tuple>

#include "executors/pim/host/dispatcher.h"

namespace feedline::pim {

void Dispatcher::assign_all(QueuedTasks queued_tasks) {
  // Tasks whose input is already resident go first, since their DPU is fixed. The rest go in order
  // of falling cost, so that the small ones fill the gaps.
  std::ranges::sort(queued_tasks, {}, [&](const auto& queued) {
    const auto key = queued->task.resident_key;
    return std::tuple(!key || !residents_.contains(*key), -queued->cost, queued->number);
  });
  for (auto& queued : queued_tasks) assign(std::move(queued));
}

void Dispatcher::assign(std::unique_ptr<QueuedTask> queued) {
  const auto key = queued->task.resident_key;
  if (statistics_.dpus == 0) {
    return reject(std::move(queued), fmt::format("{}, and no DPU is left", last_loss_));
  }
  if (key && banned_.contains(*key)) {
    return reject(std::move(queued), "Pim: this input has made DPUs fault before");
  }
  queued->resident_offset.reset();
  queued->sends_input = true;
  int chosen = -1;
  if (key && queued->faulted_on < 0) {
    const auto found = residents_.find(*key);
    chosen = found != residents_.end() ? use_resident_input(*queued, found->second)
                                       : reserve_resident_input(*queued, *key);
  }
  if (chosen < 0) chosen = least_loaded(*queued);
  if (chosen < 0) {
    const int64_t bytes = queued->footprint.total(true);
    return reject(std::move(queued),
                  fmt::format("Pim: the task needs {} bytes of MRAM, and no DPU has them", bytes));
  }
  DpuState& state = dpus_[chosen];
  // Inputs that become resident later must leave room for this task, in this epoch and the next.
  state.work_bytes = std::max(state.work_bytes, queued->footprint.total(queued->sends_input));
  state.queued_cost += queued->cost;
  state.queue.push_back(std::move(queued));
}

int Dispatcher::use_resident_input(QueuedTask& queued, const Resident& resident) const {
  const bool fits =
      queued.footprint.total(!resident.stored) <= dpus_[resident.dpu_id].resident_start;
  if (!fits || resident.bytes != queued.footprint.input) return -1;
  queued.sends_input = !resident.stored;
  queued.resident_offset = resident.offset;
  return resident.dpu_id;
}

int Dispatcher::reserve_resident_input(QueuedTask& queued, uint64_t key) {
  const int64_t bytes = queued.footprint.input;
  const int64_t total = queued.footprint.total(true);
  // Choose the DPU that adds least to the sums of squares of cost and of bytes, each taken as a
  // fraction of its total. A DPU with much of one thus gets inputs that have little of it.
  const double cost_unit = total_resident_cost_ + queued.cost;
  const double byte_unit = total_resident_bytes_ + static_cast<double>(bytes) + 1;
  const double cost_weight = queued.cost / (cost_unit * cost_unit);
  const double byte_weight = static_cast<double>(bytes) / (byte_unit * byte_unit);
  int best = -1;
  double best_score = std::numeric_limits<double>::infinity();
  for (int number = 0; number < std::ssize(dpus_); ++number) {
    const DpuState& state = dpus_[number];
    if (!state.alive || state.resident_start - bytes < std::max(state.work_bytes, total)) continue;
    const double score = cost_weight * (state.resident_cost + state.queued_cost) +
                         byte_weight * static_cast<double>(top_ - state.resident_start);
    if (score < best_score) std::tie(best, best_score) = std::pair(number, score);
  }
  if (best < 0) return -1;
  DpuState& state = dpus_[best];
  state.resident_start -= bytes;
  state.resident_cost += queued.cost;
  total_resident_cost_ += queued.cost;
  total_resident_bytes_ += static_cast<double>(bytes);
  residents_[key] = {.dpu_id = best, .offset = state.resident_start, .bytes = bytes};
  queued.resident_offset = state.resident_start;
  return best;
}

int Dispatcher::least_loaded(const QueuedTask& queued) const {
  const int64_t total = queued.footprint.total(true);
  int best = -1;
  std::pair<bool, double> best_score;
  for (int number = 0; number < std::ssize(dpus_); ++number) {
    const DpuState& state = dpus_[number];
    if (!state.alive || state.resident_start < total) continue;
    const std::pair score(number == queued.faulted_on,
                          state.queued_cost + running_cost_[state.rank]);
    if (best < 0 || score < best_score) std::tie(best, best_score) = std::pair(number, score);
  }
  return best;
}

}  // namespace feedline::pim
