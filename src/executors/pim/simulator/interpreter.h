#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "executors/pim/simulator/image.h"

namespace feedline::pim {

/// One tasklet's registers.
struct Context {
  std::array<uint32_t, kSinkRegister + 1> x{};
  /// The number of the next instruction, or of the one that trapped.
  uint32_t next = 0;
  uint32_t id = 0;
  uint32_t stack_floor = 0;
  uint32_t lowest_stack = 0;
};

/// What a tasklet does between two moments at which others could notice it.
struct Stretch {
  int64_t instructions = 0;
  int64_t interpreted = 0;
  /// The service or stop that ended it, which is neither charged nor done. Null if it grew long.
  const Instruction* request = nullptr;
};

/// Runs one stretch. Unless `profile` is empty, each instruction's cost is added to its element.
Stretch interpret(const Image& image, Context& context, uint8_t* wram, std::span<int64_t> profile);

/// Traps unless a program may touch these bytes.
void check_wram(uint32_t address, uint32_t bytes);

}  // namespace feedline::pim
