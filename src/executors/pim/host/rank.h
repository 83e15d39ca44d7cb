#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "executors/pim/host/programs.h"
#include "executors/pim/simulator/counters.h"

namespace feedline::pim {

enum class Direction : uint8_t { kToDpus, kFromDpus };

struct DpuFault {
  int dpu = 0;
  std::string cause;
};

struct LaunchResult {
  std::vector<DpuFault> faults;
  /// The counters summed over the DPUs. Hardware leaves them at zero.
  Counters counters;
  /// The cycles of the slowest DPU. Hardware leaves them at zero.
  int64_t makespan_cycles = 0;
};

/// Up to 64 DPUs that load, transfer and launch together. One thread at a time may use a rank, but
/// any thread may call `cancel`. If a call throws DeviceError, the rank is lost.
class Rank {
 public:
  virtual ~Rank() = default;

  /// Returns the number of working DPUs.
  virtual int size() const = 0;
  /// Loads a program. This resets WRAM, and leaves MRAM as it is.
  virtual void load(const Program& program) = 0;
  /// Moves `length` bytes for each DPU whose buffer is not null. `symbol` is kMramHeap, or a
  /// `__host` variable of the loaded program.
  virtual void transfer(Direction direction, const char* symbol, int64_t offset, int64_t length,
                        std::span<uint8_t* const> buffers) = 0;
  /// Runs every DPU until it stops or faults.
  virtual LaunchResult launch() = 0;
  /// Clears a DPU's fault, which would otherwise stop it in every later launch.
  virtual void reset(int /*dpu*/) {}
  /// Makes the running launch, and every later one, throw as soon as possible.
  virtual void cancel() = 0;
};

using Ranks = std::vector<std::unique_ptr<Rank>>;

enum class Failure : uint8_t {
  kNone,
  /// The DPU faults, and loses what was in its MRAM.
  kFault,
  kDeadRank,
};

/// Lets tests make simulated DPUs fail. It is called for each DPU before each launch, on the rank's
/// thread. Each rank counts its launches from 0.
using FailureInjector = std::function<Failure(int rank, int dpu, int64_t launch)>;

/// Returns full ranks, and a smaller last one for the remaining DPUs. Together they keep at most
/// `threads` cores busy. Throws DeviceError if the build has no programs for the simulator.
Ranks open_simulated_ranks(int dpus, int threads, const FailureInjector& inject = nullptr);

/// Allocates `dpus` real DPUs, or all free ones if it is 0. Throws a DeviceError that says what is
/// missing.
Ranks open_hardware_ranks(int dpus);

}  // namespace feedline::pim
