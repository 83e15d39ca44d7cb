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

/// What became of a round.
struct RoundReport {
  struct Fault {
    std::string cause;
    /// Whether it faults even with nothing to do.
    bool dead = false;
  };

  /// Whether the launches took place. If so, each task of a DPU without a fault has its output.
  bool ran = false;
  /// Not empty if the rank is lost.
  std::string loss;
  /// By DPU.
  std::map<int, Fault> faults;
  /// What the tasks' own functions threw.
  std::map<const Ticket*, std::string> errors;
  Work work;
};

/// Takes one rank through rounds, on one thread.
class RankDriver {
 public:
  explicit RankDriver(std::unique_ptr<Rank> rank);

  RoundReport run(const Assignment& assignment);
  /// From any thread.
  void cancel();

 private:
  /// A buffer for each DPU, of which the first `lengths` bytes matter.
  struct Buffers {
    uint8_t* of(size_t dpu) { return bytes.data() + starts[dpu]; }

    /// One transfer, of the bytes from `first` to `end` of each buffer that is longer than `first`.
    struct Slab {
      int64_t first;
      int64_t end;
    };

    std::vector<int64_t> lengths;
    std::vector<Slab> slabs;
    std::vector<int64_t> starts;
    std::span<uint8_t> bytes;
  };

  /// They take the place of the last ones.
  Buffers make_buffers(const Round& round, int64_t Round::Lane::* length);
  void run_round(const Assignment& assignment);
  void move(Direction direction, int64_t offset, Buffers& buffers);
  void load(std::string_view program);
  std::vector<DpuFault> launch(std::string_view program, std::vector<FlLaunch> launches);
  void probe();
  template <typename Call>
  void call_task(const Ticket& ticket, Call call);

  std::unique_ptr<Rank> rank_;
  std::string_view loaded_;
  /// What each DPU's `launch` holds, so that only changes are sent.
  std::vector<FlLaunch> launches_;
  std::vector<bool> dead_;
  /// Kept between rounds: touching fresh pages would cost more than all the packing.
  std::vector<uint8_t> staging_;
  std::atomic<bool> cancelled_ = false;
  RoundReport report_;
};

}  // namespace feedline::pim
