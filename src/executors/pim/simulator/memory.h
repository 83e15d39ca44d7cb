#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>

#include "executors/pim/simulator/chip.h"
#include "feedline/error.h"

namespace feedline::pim {

/// The error for a misuse that would make a real DPU fault, or silently corrupt its memory.
class Trap : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

/// Fills uninitialized memory with a pattern. The bytes depend on the address, and none is zero.
void poison(std::span<uint8_t> bytes, uint32_t address);

/// Traps on a transfer that would corrupt memory on a DPU. `mram` is an address in the program.
void check_dma(uint64_t wram, uint64_t mram, uint64_t bytes);

/// One DPU's 64 MiB of MRAM. A page is allocated when it is first written. The caller checks the
/// range.
class Mram {
 public:
  void read(uint32_t offset, std::span<uint8_t> out) const;
  void write(uint32_t offset, std::span<const uint8_t> in);
  int64_t allocated_bytes() const;

 private:
  static constexpr uint32_t kPageBytes = 64 << 10;
  using Page = std::array<uint8_t, kPageBytes>;

  std::array<std::unique_ptr<Page>, kMramBytes / kPageBytes> pages_;
};

}  // namespace feedline::pim
