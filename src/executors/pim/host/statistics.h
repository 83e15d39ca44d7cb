#pragma once

#include <cstdint>

#include "executors/pim/simulator/chip.h"
#include "executors/pim/simulator/counters.h"
#include "executors/pim/simulator/link.h"

namespace feedline::pim {

/// The work that ranks have done. Cycles and `counters` are modelled, and stay zero on hardware.
struct Work {
  Work& operator+=(const Work& other) {
    rounds += other.rounds;
    traffic += other.traffic;
    counters += other.counters;
    makespan_cycles += other.makespan_cycles;
    occupied_cycles += other.occupied_cycles;
    return *this;
  }

  /// Returns the fraction of launch time that DPUs spent working, and not waiting for the slowest.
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
  /// As `makespan_cycles`, with each launch multiplied by the number of DPUs in its rank.
  int64_t occupied_cycles = 0;
};

struct Statistics {
  /// The numbers of DPUs and of ranks that still work.
  int dpus = 0;
  int ranks = 0;
  int retired_dpus = 0;
  int64_t faults = 0;

  int64_t tasks_done = 0;
  /// Tasks that the DPUs could not run.
  int64_t tasks_rejected = 0;
  int64_t tasks_abandoned = 0;
  int64_t retries = 0;

  /// Tasks that were done without sending their input.
  int64_t resident_hits = 0;
  int64_t resident_inputs = 0;
  int64_t resident_bytes = 0;

  Work work;
};

/// Returns how long `work` would keep `ranks` full ranks busy: the launches with their imbalance,
/// plus the transfers with their padding. The imbalance depends on the number of tasks per DPU in a
/// round, so count `work` with as many as the larger machine would have.
inline Seconds modelled_seconds(const Work& work, int ranks) {
  const double compute =
      static_cast<double>(work.occupied_cycles) / kClockHertz / (ranks * kDpusPerRank);
  const Seconds link = link_seconds(work.traffic, ranks);
  return {compute + link.low, compute + link.high};
}

}  // namespace feedline::pim
