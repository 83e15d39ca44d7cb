#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "core/threads/clock.h"

namespace feedline {

/// Where a worker's time goes.
enum class Activity : uint8_t {
  kRead,       ///< In the source.
  kOperators,  ///< Headers, draws, and Map with the pixels that it needs.
  kPixels,     ///< Decoding and the fused pass.
  kFetch,      ///< In the source, but on a fetcher's thread.
  kBatch,      ///< Stacking, padding and the batch operators.
};

/// The workers' time, added up.
class BusyTime {
 public:
  struct Span {
    Activity activity;
    int thread;
    Clock::time_point begin;
    Clock::time_point end;
  };

  /// Books the time since `since` to `activity`, and moves `since` to now.
  void book(Activity activity, Clock::time_point& since);
  double seconds(Activity activity) const;

  /// Keeps the next `count` bookings as spans, for a trace.
  void record(int64_t count) { spans_wanted_ = count; }
  /// Ends the recording.
  std::vector<Span> take_spans();

 private:
  /// A cache line for each thread, so that booking does not pass one from core to core.
  struct alignas(64) Stripe {
    std::array<std::atomic<Clock::rep>, 5> ticks{};
  };

  std::array<Stripe, 64> stripes_{};
  std::atomic<int64_t> spans_wanted_ = 0;
  std::mutex spans_mutex_;
  std::vector<Span> spans_;
};

}  // namespace feedline
