#pragma once

#include <array>
#include <cstdint>

#include "executors/pim/simulator/dpu.h"
#include "executors/pim/simulator/interpreter.h"

namespace feedline::pim {

/// The clock of one launch, and all that tasklets share.
///
/// Tasklets take turns to issue, so while n of them can, each does so every max(n, 11) cycles. That
/// gives the moment at which a stretch ends without stepping through its cycles. A stretch is
/// interpreted whole when it begins, and its request takes effect when it ends.
class Launch {
 public:
  Launch(Dpu& dpu, const LaunchOptions& options);
  Counters run();

 private:
  enum class State : uint8_t { kRunning, kSpinning, kInDma, kAtBarrier, kStopped };

  struct Tasklet {
    Context context;
    State state = State::kRunning;
    /// The turn at which its stretch ends, the cycle at which its DMA does, or the turn at which
    /// it began to spin.
    double until = 0;
    const Instruction* request = nullptr;
    /// The address of the mutex or barrier that holds it up.
    uint32_t awaited = 0;
  };

  /// Moves the clock to the next event, and returns whose it is. Null when there is none.
  Tasklet* advance();
  /// Begins its next stretch.
  void resume(Tasklet& tasklet);
  void serve(Tasklet& tasklet);
  void transfer(Tasklet& tasklet, bool write, uint32_t wram, uint32_t mram, uint32_t bytes);
  uint32_t allocate(uint32_t bytes);
  void reach_barrier(Tasklet& tasklet, uint32_t address);
  bool try_lock(uint32_t address);
  void unlock(uint32_t address);
  uint32_t configure_counter(uint32_t mode, bool reset);
  double counter_source() const;
  void check_progress() const;
  [[noreturn]] void trap(const Tasklet& tasklet, uint32_t number, std::string_view what) const;

  Dpu& dpu_;
  const Image& image_;
  const LaunchOptions& options_;
  std::array<Tasklet, kTasklets> tasklets_;
  Counters counters_;
  double cycle_ = 0;
  /// How many instructions a tasklet that never waited would have issued.
  double turn_ = 0;
  /// The instructions of all tasklets, until now.
  double issued_ = 0;
  double dma_free_ = 0;
  uint32_t counter_mode_ = 1;
  double counter_origin_ = 0;
};

}  // namespace feedline::pim
