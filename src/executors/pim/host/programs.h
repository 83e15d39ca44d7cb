#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace feedline::pim {

/// A DPU program that the build has embedded, as ELF files.
struct Program {
  std::string_view name;
  /// For RISC-V. Empty if the build found no clang and lld.
  std::span<const uint8_t> simulated;
  /// From the vendor's compiler. Empty if the build had no SDK.
  std::span<const uint8_t> hardware;
};

/// The files that the build generates add their programs with this, at start-up.
struct ProgramRegistration {
  explicit ProgramRegistration(const Program& program);
};

const std::vector<Program>& all_programs();

/// Throws a DeviceError if there is none of that name.
const Program& find_program(std::string_view name);

}  // namespace feedline::pim
