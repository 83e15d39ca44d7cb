#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "executors/pim/host/rank.h"
#include "executors/pim/host/round.h"

namespace feedline::pim {

/// The result of one round on one rank.
struct RoundReport {
  struct Fault {
    std::string cause;
    /// Whether the DPU faults even in a launch with no jobs.
    bool dead = false;
  };

  /// Whether the launches took place. If so, each task on a DPU without a fault has its output.
  bool ran = false;
  /// Why the rank was lost, or empty if it still works.
  std::string loss;
  /// The faults, by the DPU's number in the rank.
  std::map<int, Fault> faults;
  /// The messages of exceptions that the tasks' callbacks threw.
  std::map<const QueuedTask*, std::string> errors;
  Work work;
};

/// Runs rounds on one rank: it packs the inputs, launches the programs and unpacks the outputs. One
/// thread uses it.
class RankDriver {
 public:
  explicit RankDriver(std::unique_ptr<Rank> rank);

  RoundReport run(const Assignment& assignment);
  /// Makes the running round and all later ones fail. Any thread may call it.
  void cancel();

 private:
  /// A host buffer for each DPU. The first `lengths[dpu]` bytes are data, and the rest padding.
  struct Buffers {
    uint8_t* of(size_t dpu) { return bytes.data() + starts[dpu]; }

    /// One transfer, of the bytes from `first` to `end` of each buffer that is longer than `first`.
    struct Chunk {
      int64_t first;
      int64_t end;
    };

    std::vector<int64_t> lengths;
    std::vector<Chunk> chunks;
    std::vector<int64_t> starts;
    std::span<uint8_t> bytes;
  };

  /// Lays out buffers in `staging_`, which invalidates the ones returned before.
  Buffers make_buffers(const Round& round, int64_t Round::DpuLayout::* length);
  void run_round(const Assignment& assignment);
  void transfer(Direction direction, int64_t offset, Buffers& buffers);
  void load(std::string_view program);
  std::vector<DpuFault> launch(std::string_view program, std::vector<FlLaunch> launches);
  /// Resets the DPUs that faulted, and marks as dead those that fault again with no jobs.
  void probe();
  /// Runs one of a task's callbacks, and records an exception as that task's error.
  template <typename Call>
  void run_callback(const QueuedTask& queued, Call call);

  std::unique_ptr<Rank> rank_;
  std::string_view loaded_;
  /// The value of each DPU's `launch` variable, so that only changes are sent.
  std::vector<FlLaunch> launches_;
  std::vector<bool> dead_;
  /// Reused between rounds, since touching fresh pages would cost more than all the packing.
  std::vector<uint8_t> staging_;
  std::atomic<bool> cancelled_ = false;
  RoundReport report_;
};

}  // namespace feedline::pim
