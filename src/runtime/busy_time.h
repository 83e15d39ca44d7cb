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
  kRead,       ///< Reading the source.
  kOperators,  ///< Headers, draws, and Map with the pixels that it needs.
  kPixels,     ///< Decoding and the fused pass.
  kFetch,      ///< Reading the source, on a fetcher thread.
  kBatch,      ///< Stacking, padding and the batch operators.
};

/// Adds up the time that a loader's threads spend on each activity.
class BusyTime {
 public:
  struct Span {
    Activity activity;
    int thread;
    Clock::time_point begin;
    Clock::time_point end;
  };

  /// Adds the time since `since` to `activity`, and moves `since` to now.
  void add(Activity activity, Clock::time_point& since);
  /// Adds time without a span, such as the time that a worker process has spent.
  void add_time(Activity activity, Clock::duration time);
  double seconds(Activity activity) const;

  /// Keeps the next `count` intervals as spans, for a trace.
  void record(int64_t count) { spans_wanted_ = count; }
  /// Ends the recording, and returns the spans.
  std::vector<Span> take_spans();

 private:
  /// A cache line for each thread, so that adding time causes no contention.
  struct alignas(64) Stripe {
    std::array<std::atomic<Clock::rep>, 5> ticks{};
  };

  std::array<Stripe, 64> stripes_{};
  std::atomic<int64_t> spans_wanted_ = 0;
  std::mutex spans_mutex_;
  std::vector<Span> spans_;
};

}  // namespace feedline
