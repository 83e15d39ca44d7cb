#pragma once

#include <cstdint>

#include "executors/pim/simulator/chip.h"
#include "executors/pim/simulator/counters.h"
#include "executors/pim/simulator/link.h"

namespace feedline::pim {

/// What ranks did. Cycles and `counters` are modelled, and stay zero on hardware.
struct Work {
  Work& operator+=(const Work& other) {
    rounds += other.rounds;
    traffic += other.traffic;
    counters += other.counters;
    makespan_cycles += other.makespan_cycles;
    occupied_cycles += other.occupied_cycles;
    return *this;
  }

  /// The share of the DPUs' time in launches that they did not spend waiting for the slowest.
  double balance() const {
    if (occupied_cycles == 0) return 1;
    return static_cast<double>(counters.cycles) / static_cast<double>(occupied_cycles);
  }

  int64_t rounds = 0;
  Traffic traffic;
  /// Sums over all DPUs, so `counters.cycles` are the busy cycles.
  Counters counters;
  /// The cycles of the slowest DPU, summed over the launches of all ranks.
  int64_t makespan_cycles = 0;
  /// The same, with each launch multiplied by the DPUs of its rank.
  int64_t occupied_cycles = 0;
};

struct Statistics {
  /// Those that still work.
  int dpus = 0;
  int ranks = 0;
  int retired_dpus = 0;
  int64_t faults = 0;

  int64_t tasks_done = 0;
  /// Those that the DPUs could not do.
  int64_t tasks_refused = 0;
  int64_t tasks_abandoned = 0;
  int64_t retries = 0;

  /// Tasks that were done without sending their input.
  int64_t resident_hits = 0;
  int64_t resident_inputs = 0;
  int64_t resident_bytes = 0;

  Work work;
};

/// How long `work` would keep `ranks` full ranks busy: launches with their imbalance, and transfers
/// with their padding, one after the other. Give each DPU as many tasks a round as the larger
/// machine would, since the imbalance depends on that.
inline Seconds modelled_seconds(const Work& work, int ranks) {
  const double compute =
      static_cast<double>(work.occupied_cycles) / kClockHertz / (ranks * kDpusPerRank);
  const Seconds link = link_seconds(work.traffic, ranks);
  return {compute + link.low, compute + link.high};
}

}  // namespace feedline::pim
