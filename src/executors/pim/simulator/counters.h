#pragma once

#include <algorithm>
#include <cstdint>

namespace feedline::pim {

/// Counts what simulated DPUs did. Everything but `interpreted` is modelled.
struct Counters {
  int64_t cycles = 0;
  /// DPU instructions, as the cost rules charge them, without those spent spinning on a mutex.
  int64_t instructions = 0;
  int64_t spin_instructions = 0;
  /// The RISC-V instructions that the simulator executed.
  int64_t interpreted = 0;
  int64_t dma_transfers = 0;
  int64_t dma_bytes = 0;
  int64_t dma_cycles = 0;
  /// The most stack that any tasklet used.
  int64_t stack_bytes = 0;
  /// The most WRAM that was in use, for data, stacks and heap.
  int64_t wram_bytes = 0;

  /// Returns the fraction of cycles in which a useful instruction issued.
  double issue_use() const {
    return static_cast<double>(instructions) / static_cast<double>(std::max<int64_t>(cycles, 1));
  }

  Counters& operator+=(const Counters& other) {
    cycles += other.cycles;
    instructions += other.instructions;
    spin_instructions += other.spin_instructions;
    interpreted += other.interpreted;
    dma_transfers += other.dma_transfers;
    dma_bytes += other.dma_bytes;
    dma_cycles += other.dma_cycles;
    stack_bytes = std::max(stack_bytes, other.stack_bytes);
    wram_bytes = std::max(wram_bytes, other.wram_bytes);
    return *this;
  }
};

}  // namespace feedline::pim
