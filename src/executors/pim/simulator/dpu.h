#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "executors/pim/simulator/counters.h"
#include "executors/pim/simulator/image.h"
#include "executors/pim/simulator/memory.h"

namespace feedline::pim {

struct LaunchOptions {
  /// If this flag is set, the launch traps within microseconds.
  const std::atomic<bool>* cancelled = nullptr;
  /// A launch that takes longer traps, since it is probably in an endless loop.
  int64_t most_cycles = int64_t{1} << 36;
  /// If not empty, it has an element for each of the image's instructions, which accumulates that
  /// instruction's cost.
  std::span<int64_t> profile = {};
};

/// One simulated DPU. Every misuse, by the host or by the program, throws a Trap.
class Dpu {
 public:
  /// Loads a program. This resets WRAM, and leaves MRAM as it is.
  void load(std::shared_ptr<const Image> image);
  /// Copies from the host to `symbol`, which is kMramHeap or a `__host` variable of the program.
  void write(std::string_view symbol, int64_t offset, std::span<const uint8_t> in);
  void read(std::string_view symbol, int64_t offset, std::span<uint8_t> out) const;
  /// Runs `main` on every tasklet. Variables and the heap keep their values from the last launch.
  Counters launch(const LaunchOptions& options = {});

  const Mram& mram() const { return mram_; }

 private:
  friend class Launch;

  uint32_t host_address(std::string_view symbol, int64_t offset, int64_t bytes) const;

  std::shared_ptr<const Image> image_;
  std::vector<uint8_t> wram_;
  uint32_t heap_ = 0;
  Mram mram_;
};

}  // namespace feedline::pim
