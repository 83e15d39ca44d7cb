#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "executors/pim/simulator/instruction.h"

namespace feedline::pim {

/// WRAM below this address is reserved for the SDK's runtime. A program that touches it traps.
inline constexpr uint32_t kFirstWramAddress = 512;

struct Symbol {
  std::string name;
  uint32_t address = 0;
  uint32_t bytes = 0;
};

/// A program for the simulator, decoded and ready to load.
struct Image {
  /// Decodes an ELF file. Throws DeviceError unless a DPU could hold and run the program.
  Image(std::string_view name, std::span<const uint8_t> elf);

  /// Returns the program, address and function of an instruction, for messages.
  std::string locate(uint32_t number) const;
  uint32_t stacks_start() const { return static_cast<uint32_t>(data.size()); }
  uint32_t heap_start() const;

  std::string name;
  std::vector<Instruction> code;
  uint32_t entry = 0;
  /// The initial contents of WRAM, from address 0.
  std::vector<uint8_t> data;
  uint32_t stack_bytes = 0;
  int mutexes = 0;
  /// The estimated size of the program on a DPU, including the SDK's runtime.
  int iram_instructions = 0;
  std::vector<Symbol> functions;
  std::vector<Symbol> host_variables;
};

/// Returns the largest `iram_instructions` that a program may have.
int iram_budget();

}  // namespace feedline::pim
