#pragma once

#include <algorithm>
#include <cstdint>

namespace feedline::pim {

/// What simulated DPUs did. All of it is modelled, but for `interpreted`.
struct Counters {
  int64_t cycles = 0;
  /// DPU instructions, as the cost rules charge them. Spinning on a mutex is not among them.
  int64_t instructions = 0;
  int64_t spin_instructions = 0;
  /// The RISC-V instructions that stood for them.
  int64_t interpreted = 0;
  int64_t dma_transfers = 0;
  int64_t dma_bytes = 0;
  int64_t dma_cycles = 0;
  /// The most that any tasklet used.
  int64_t stack_bytes = 0;
  /// The most in use: data, stacks and heap.
  int64_t wram_bytes = 0;

  /// The share of cycles in which an instruction did work.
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
