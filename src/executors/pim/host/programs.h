#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace feedline::pim {

/// A DPU program that the build has embedded, as ELF files.
struct Program {
  std::string_view name;
  /// The RISC-V build, for the simulator. It is empty if the build found no clang and lld.
  std::span<const uint8_t> simulated;
  /// The build by UPMEM's compiler. It is empty if the build had no SDK.
  std::span<const uint8_t> hardware;
};

/// Registers a program when the module is loaded. Each file that pim_embed generates has one.
struct ProgramRegistration {
  explicit ProgramRegistration(const Program& program);
};

const std::vector<Program>& all_programs();

/// Returns the program of that name, or throws DeviceError.
const Program& find_program(std::string_view name);

}  // namespace feedline::pim
