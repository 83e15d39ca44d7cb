#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "executors/pim/simulator/instruction.h"

namespace feedline::pim {

/// The WRAM below this stands for the variables of the SDK's runtime. No program may touch it.
inline constexpr uint32_t kFirstWramAddress = 512;

struct Symbol {
  std::string name;
  uint32_t address = 0;
  uint32_t bytes = 0;
};

/// A program for the simulator, decoded and ready to load.
struct Image {
  /// Throws a DeviceError if it is not a program that a DPU could hold and run.
  Image(std::string_view name, std::span<const uint8_t> elf);

  /// The function that holds an instruction, and its address, for messages.
  std::string locate(uint32_t number) const;
  uint32_t stacks_start() const { return static_cast<uint32_t>(data.size()); }
  uint32_t heap_start() const;

  std::string name;
  std::vector<Instruction> code;
  uint32_t entry = 0;
  /// WRAM from address 0, as it is after a load.
  std::vector<uint8_t> data;
  uint32_t stack_bytes = 0;
  int mutexes = 0;
  /// An estimate, which includes the runtime.
  int iram_instructions = 0;
  std::vector<Symbol> functions;
  std::vector<Symbol> host_variables;
};

/// The largest estimate that is accepted.
int iram_budget();

}  // namespace feedline::pim
