// The dispatcher's choice of a DPU for each task.

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <tuple>

#include "executors/pim/host/dispatcher.h"

namespace feedline::pim {

void Dispatcher::place_all(Tickets tickets) {
  // First those that have no choice. Then the costliest, so that small ones fill the gaps.
  std::ranges::sort(tickets, {}, [&](const auto& ticket) {
    const auto key = ticket->task.resident_key;
    return std::tuple(!key || !residents_.contains(*key), -ticket->cost, ticket->number);
  });
  for (auto& ticket : tickets) place(std::move(ticket));
}

void Dispatcher::place(std::unique_ptr<Ticket> ticket) {
  const auto key = ticket->task.resident_key;
  if (statistics_.dpus == 0) {
    return refuse(std::move(ticket), fmt::format("{}, and no DPU is left", last_loss_));
  }
  if (key && banned_.contains(*key)) {
    return refuse(std::move(ticket), "Pim: this input has made DPUs fault before");
  }
  ticket->resident_offset.reset();
  ticket->sends_input = true;
  int chosen = -1;
  if (key && ticket->faulted_on < 0) {
    const auto found = residents_.find(*key);
    chosen = found != residents_.end() ? follow(*ticket, found->second) : settle(*ticket, *key);
  }
  if (chosen < 0) chosen = least_loaded(*ticket);
  if (chosen < 0) {
    const int64_t bytes = ticket->footprint.total(true);
    return refuse(std::move(ticket),
                  fmt::format("Pim: the task needs {} bytes of MRAM, and no DPU has them", bytes));
  }
  Slot& slot = slots_[chosen];
  // Later resident inputs must leave it room, in this epoch and the next.
  slot.work_bytes = std::max(slot.work_bytes, ticket->footprint.total(ticket->sends_input));
  slot.queued_cost += ticket->cost;
  slot.queue.push_back(std::move(ticket));
}

int Dispatcher::follow(Ticket& ticket, const Resident& resident) const {
  const bool fits = ticket.footprint.total(!resident.stored) <= slots_[resident.slot].ceiling;
  if (!fits || resident.bytes != ticket.footprint.input) return -1;
  ticket.sends_input = !resident.stored;
  ticket.resident_offset = resident.offset;
  return resident.slot;
}

int Dispatcher::settle(Ticket& ticket, uint64_t key) {
  const int64_t bytes = ticket.footprint.input;
  const int64_t total = ticket.footprint.total(true);
  // The choice adds least to the sums of the squares of cost and of bytes, each taken as a share of
  // its total. A DPU that is long on one thus gets inputs that are short on it.
  const double cost_unit = placed_cost_ + ticket.cost;
  const double byte_unit = placed_bytes_ + static_cast<double>(bytes) + 1;
  const double cost_weight = ticket.cost / (cost_unit * cost_unit);
  const double byte_weight = static_cast<double>(bytes) / (byte_unit * byte_unit);
  int best = -1;
  double best_score = std::numeric_limits<double>::infinity();
  for (int number = 0; number < std::ssize(slots_); ++number) {
    const Slot& slot = slots_[number];
    if (!slot.alive || slot.ceiling - bytes < std::max(slot.work_bytes, total)) continue;
    const double score = cost_weight * (slot.resident_cost + slot.queued_cost) +
                         byte_weight * static_cast<double>(top_ - slot.ceiling);
    if (score < best_score) std::tie(best, best_score) = std::pair(number, score);
  }
  if (best < 0) return -1;
  Slot& slot = slots_[best];
  slot.ceiling -= bytes;
  slot.resident_cost += ticket.cost;
  placed_cost_ += ticket.cost;
  placed_bytes_ += static_cast<double>(bytes);
  residents_[key] = {.slot = best, .offset = slot.ceiling, .bytes = bytes};
  ticket.resident_offset = slot.ceiling;
  return best;
}

int Dispatcher::least_loaded(const Ticket& ticket) const {
  const int64_t total = ticket.footprint.total(true);
  int best = -1;
  std::pair<bool, double> best_score;
  for (int number = 0; number < std::ssize(slots_); ++number) {
    const Slot& slot = slots_[number];
    if (!slot.alive || slot.ceiling < total) continue;
    const std::pair score(number == ticket.faulted_on, slot.queued_cost + running_cost_[slot.rank]);
    if (best < 0 || score < best_score) std::tie(best, best_score) = std::pair(number, score);
  }
  return best;
}

}  // namespace feedline::pim
