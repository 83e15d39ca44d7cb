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
  /// The sum over the DPUs, and the cycles of the slowest. Hardware leaves both at zero.
  Counters counters;
  int64_t makespan_cycles = 0;
};

/// Up to 64 DPUs that load, transfer and launch together. One thread at a time may use it, but any
/// may cancel. A call that throws a DeviceError means that the rank is lost.
class Rank {
 public:
  virtual ~Rank() = default;

  /// Its working DPUs.
  virtual int size() const = 0;
  /// Resets WRAM, and leaves MRAM as it is.
  virtual void load(const Program& program) = 0;
  /// Moves `length` bytes for each DPU whose buffer is not null. `symbol` is kMramHeap, or a
  /// `__host` variable of the loaded program.
  virtual void transfer(Direction direction, const char* symbol, int64_t offset, int64_t length,
                        std::span<uint8_t* const> buffers) = 0;
  /// Runs every DPU until it stops or faults.
  virtual LaunchResult launch() = 0;
  /// Clears a DPU's fault, which would otherwise stop it in every later launch.
  virtual void reset(int /*dpu*/) {}
  /// Makes a launch under way, and every later one, throw as soon as it can.
  virtual void cancel() = 0;
};

using Ranks = std::vector<std::unique_ptr<Rank>>;

enum class Failure : uint8_t {
  kNone,
  /// The DPU faults, and loses what was in its MRAM.
  kFault,
  kDeadRank,
};

/// Asked for each DPU before each launch, on the rank's thread. A rank's launches count from 0.
using FailureInjector = std::function<Failure(int rank, int dpu, int64_t launch)>;

/// Full ranks, and a last one with the rest. Together they keep at most `threads` cores busy.
Ranks open_simulated_ranks(int dpus, int threads, const FailureInjector& inject = nullptr);

/// With 0, all that are free. Both throw a DeviceError that says what is missing.
Ranks open_hardware_ranks(int dpus);

}  // namespace feedline::pim
