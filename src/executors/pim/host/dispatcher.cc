// The life of a task, apart from the choice of its DPU, which is in placement.cc.

#include "executors/pim/host/dispatcher.h"

#include <algorithm>
#include <limits>

namespace feedline::pim {
namespace {

constexpr int kMostOwnFaults = 2;
// A DPU's death is seldom a task's doing, but one task must not be able to end them all.
constexpr int kMostDeathsSeen = 3;

/// What a round takes of one DPU so far.
struct Share {
  void add(const Ticket& ticket) {
    const Footprint& footprint = ticket.footprint;
    inbound += footprint.inbound(ticket.sends_input);
    written += footprint.output + footprint.even + footprint.odd;
    scratch = std::max(scratch, footprint.scratch);
    cost += ticket.cost;
  }

  int64_t inbound = 0;
  int64_t written = 0;
  int64_t scratch = 0;
  double cost = 0;
  bool closed = false;
};

}  // namespace

Dispatcher::Dispatcher(std::span<const int> rank_sizes, const DispatchLimits& limits)
    : limits_(limits),
      top_(std::min<int64_t>(limits.mram_bytes, kMramBytes) / 8 * 8 - kLargestDma),
      running_cost_(rank_sizes.size()) {
  for (int rank = 0; rank < std::ssize(rank_sizes); ++rank) {
    for (int dpu = 0; dpu < rank_sizes[rank]; ++dpu) {
      slots_.push_back({.rank = rank, .ceiling = top_, .work_bytes = limits.work_bytes});
    }
    first_slot_.push_back(static_cast<int>(slots_.size()));
  }
  statistics_.dpus = first_slot_.back();
}

std::span<Dispatcher::Slot> Dispatcher::slots_of(int rank) {
  return std::span(slots_).first(first_slot_[rank + 1]).subspan(first_slot_[rank]);
}

void Dispatcher::add(std::unique_ptr<Ticket> ticket) {
  ticket->number = submissions_++;
  added_.push_back(std::move(ticket));
}

bool Dispatcher::holds_back(int64_t sequence) const {
  return std::ranges::any_of(added_,
                             [&](const auto& ticket) { return ticket->task.sequence <= sequence; });
}

bool Dispatcher::has_full_round() const {
  return std::ssize(added_) >= int64_t{limits_.full_round} * statistics_.dpus;
}

bool Dispatcher::has_work(int rank) const {
  return std::any_of(slots_.begin() + first_slot_[rank], slots_.begin() + first_slot_[rank + 1],
                     [](const Slot& slot) { return !slot.queue.empty(); });
}

void Dispatcher::abandon(std::unique_ptr<Ticket> ticket) {
  ++statistics_.tasks_abandoned;
  ticket->outcome.reason = "Pim: the task was abandoned";
  finished_.push_back(std::move(ticket));
}

Assignment Dispatcher::begin_round(int rank) {
  const std::span<Slot> slots = slots_of(rank);
  std::vector<std::pair<std::unique_ptr<Ticket>*, size_t>> waiting;
  for (size_t dpu = 0; dpu < slots.size(); ++dpu) {
    for (auto& ticket : slots[dpu].queue) {
      if (ticket->task.abandoned && ticket->task.abandoned()) {
        abandon(std::exchange(ticket, nullptr));
      } else {
        waiting.emplace_back(&ticket, dpu);
      }
    }
  }
  std::ranges::sort(waiting, {}, [](const auto& entry) {
    return std::pair((*entry.first)->task.sequence, (*entry.first)->number);
  });

  // Outputs start at one offset on all DPUs: after the longest inbound part. That must leave every
  // DPU of the round room below its resident inputs.
  Assignment round(slots.size());
  std::vector<Share> shares(slots.size());
  std::unordered_set<uint64_t> arriving;
  int64_t longest_inbound = 0;
  int64_t least_room = std::numeric_limits<int64_t>::max();
  for (const auto& [entry, dpu] : waiting) {
    Ticket& ticket = **entry;
    const uint64_t key = ticket.task.resident_key.value_or(0);
    ticket.sends_input =
        !ticket.resident_offset || !(residents_.at(key).stored || arriving.contains(key));
    Share share = shares[dpu];
    share.add(ticket);
    const int64_t inbound = std::max(longest_inbound, share.inbound);
    const int64_t room = std::min(least_room, slots[dpu].ceiling - share.written - share.scratch);
    const bool alone = ticket.faulted_on >= 0;
    if (share.closed || inbound > room || (alone && !round[dpu].empty())) {
      shares[dpu].closed = true;
      continue;
    }
    longest_inbound = inbound;
    least_room = room;
    if (ticket.resident_offset) arriving.insert(key);
    round[dpu].push_back(std::move(*entry));
    share.closed = alone || std::ssize(round[dpu]) >= limits_.longest_round;
    shares[dpu] = share;
    running_cost_[rank] = std::max(running_cost_[rank], share.cost);
  }
  for (Slot& slot : slots) {
    std::erase(slot.queue, nullptr);
    slot.queued_cost = 0;
    for (const auto& ticket : slot.queue) slot.queued_cost += ticket->cost;
  }
  return round;
}

void Dispatcher::succeed(std::unique_ptr<Ticket> ticket) {
  if (!ticket->sends_input) ++statistics_.resident_hits;
  if (const auto key = ticket->task.resident_key; key && ticket->resident_offset) {
    Resident& resident = residents_.at(*key);
    if (!std::exchange(resident.stored, true)) {
      ++statistics_.resident_inputs;
      statistics_.resident_bytes += resident.bytes;
    }
  }
  ++statistics_.tasks_done;
  ticket->outcome.done = true;
  finished_.push_back(std::move(ticket));
}

void Dispatcher::refuse(std::unique_ptr<Ticket> ticket, std::string reason) {
  ++statistics_.tasks_refused;
  ticket->outcome.reason = std::move(reason);
  finished_.push_back(std::move(ticket));
}

void Dispatcher::retry(std::unique_ptr<Ticket> ticket) {
  ++statistics_.retries;
  displaced_.push_back(std::move(ticket));
}

void Dispatcher::fault(int rank, int dpu, Tickets tickets, const std::string& cause, bool dead) {
  const int slot = first_slot_[rank] + dpu;
  if (!slots_[slot].alive) return;
  ++statistics_.faults;
  for (auto& ticket : tickets) {
    if (!dead) ticket->faulted_on = slot;
    const bool is_cleared = dead ? ++ticket->deaths_seen < kMostDeathsSeen
                                 : tickets.size() > 1 || ++ticket->own_faults < kMostOwnFaults;
    if (is_cleared) {
      retry(std::move(ticket));
      continue;
    }
    if (const auto key = ticket->task.resident_key) banned_.insert(*key);
    refuse(std::move(ticket), cause);
  }
  if (dead) {
    retire(slot, cause);
  } else {
    clear(slot);
  }
}

void Dispatcher::retire_rank(int rank, const std::string& cause) {
  for (int slot = first_slot_[rank]; slot < first_slot_[rank + 1]; ++slot) retire(slot, cause);
}

void Dispatcher::retire(int slot, const std::string& cause) {
  if (!std::exchange(slots_[slot].alive, false)) return;
  --statistics_.dpus;
  ++statistics_.retired_dpus;
  last_loss_ = cause;
  clear(slot);
}

void Dispatcher::clear(int slot) {
  Slot& old = slots_[slot];
  if (old.ceiling != top_) {
    std::erase_if(residents_, [&](const auto& entry) {
      const Resident& resident = entry.second;
      if (resident.slot == slot && resident.stored) {
        --statistics_.resident_inputs;
        statistics_.resident_bytes -= resident.bytes;
      }
      return resident.slot == slot;
    });
  }
  std::ranges::move(old.queue, std::back_inserter(displaced_));
  old = {.rank = old.rank, .alive = old.alive, .ceiling = top_, .work_bytes = limits_.work_bytes};
}

void Dispatcher::end_round(int rank, const Work& work) {
  running_cost_[rank] = 0;
  statistics_.work += work;
  place_all(std::exchange(displaced_, {}));
}

void Dispatcher::abandon_all() {
  const auto abandon_each = [&](Tickets& tickets) {
    for (auto& ticket : std::exchange(tickets, {})) abandon(std::move(ticket));
  };
  abandon_each(added_);
  abandon_each(displaced_);
  for (Slot& slot : slots_) abandon_each(slot.queue);
}

Statistics Dispatcher::statistics() const {
  Statistics statistics = statistics_;
  int last_rank = -1;
  for (const Slot& slot : slots_) {
    if (slot.alive && std::exchange(last_rank, slot.rank) != slot.rank) ++statistics.ranks;
  }
  return statistics;
}

}  // namespace feedline::pim
