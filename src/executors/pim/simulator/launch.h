#pragma once

#include <array>
#include <cstdint>

#include "executors/pim/simulator/dpu.h"
#include "executors/pim/simulator/interpreter.h"

namespace feedline::pim {

/// Simulates one launch: the clock, and the DMA engine, heap, mutexes and barriers that the
/// tasklets share.
///
/// Tasklets take turns to issue, so while n of them are running, each issues every max(n, 11)
/// cycles. That gives the time at which a burst ends without stepping through its cycles. A burst
/// is interpreted whole when it begins, and its request takes effect when it ends.
class Launch {
 public:
  Launch(Dpu& dpu, const LaunchOptions& options);
  Counters run();

 private:
  enum class State : uint8_t { kRunning, kSpinning, kInDma, kAtBarrier, kStopped };

  struct Tasklet {
    Context context;
    State state = State::kRunning;
    /// While it runs, the turn at which its burst ends. In a DMA, the cycle at which that ends.
    /// While it spins, the turn at which it began to.
    double until = 0;
    const Instruction* request = nullptr;
    /// The address of the mutex or barrier that the tasklet waits for.
    uint32_t awaited = 0;
  };

  /// Moves the clock to the next event, and returns its tasklet, or null if there is no event.
  Tasklet* advance();
  /// Begins the tasklet's next burst.
  void resume(Tasklet& tasklet);
  /// Carries out the request that ended the tasklet's burst.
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
  /// The instructions that all tasklets have issued so far.
  double issued_ = 0;
  /// The cycle at which the DMA engine becomes free.
  double dma_free_ = 0;
  uint32_t counter_mode_ = 1;
  double counter_origin_ = 0;
};

}  // namespace feedline::pim
