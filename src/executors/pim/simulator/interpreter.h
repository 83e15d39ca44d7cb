#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "executors/pim/simulator/image.h"

namespace feedline::pim {

/// One tasklet's registers.
struct Context {
  std::array<uint32_t, kSinkRegister + 1> x{};
  /// The index of the next instruction, or of the one that trapped.
  uint32_t next = 0;
  uint32_t id = 0;
  uint32_t stack_floor = 0;
  uint32_t lowest_stack = 0;
};

/// A run of one tasklet's instructions that is interpreted at once, up to the next point at which
/// it interacts with other tasklets.
struct Burst {
  int64_t instructions = 0;
  int64_t interpreted = 0;
  /// The service request or stop that ended the burst. It is not yet charged or carried out. It is
  /// null if the burst ended at its maximum length.
  const Instruction* request = nullptr;
};

/// Interprets one burst. Unless `profile` is empty, each instruction's cost is added to its
/// element.
Burst interpret(const Image& image, Context& context, uint8_t* wram, std::span<int64_t> profile);

/// Traps unless a program may access these bytes.
void check_wram(uint32_t address, uint32_t bytes);

}  // namespace feedline::pim
