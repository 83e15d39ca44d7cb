#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace feedline {

using Clock = std::chrono::steady_clock;

/// Where a worker's time goes.
enum class Activity : uint8_t {
  kRead,       ///< In the source.
  kOperators,  ///< Headers, draws, and Map with the pixels that it needs.
  kPixels,     ///< Decoding and the fused pass.
};

/// The workers' time, added up.
class BusyTime {
 public:
  /// Books the time since `since` to `activity`, and moves `since` to now.
  void book(Activity activity, Clock::time_point& since) {
    const Clock::time_point now = Clock::now();
    ticks_[static_cast<size_t>(activity)].fetch_add((now - since).count(),
                                                    std::memory_order_relaxed);
    since = now;
  }

  double seconds(Activity activity) const {
    const Clock::duration total(ticks_[static_cast<size_t>(activity)].load());
    return std::chrono::duration<double>(total).count();
  }

 private:
  std::array<std::atomic<Clock::rep>, 3> ticks_{};
};

}  // namespace feedline
