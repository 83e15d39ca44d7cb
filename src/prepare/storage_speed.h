#pragma once

#include <algorithm>
#include <atomic>

#include "core/threads/clock.h"

namespace feedline {

/// Judges from recent reads whether a set's files come from the page cache, or make a thread wait.
/// Any thread may use it.
class StorageSpeed {
 public:
  bool is_slow() const { return score_ >= kSlowScore; }

  void add_read(int64_t bytes, Clock::duration time) {
    // The page cache takes a few microseconds, and copies several bytes in a nanosecond.
    const bool waited = time > std::chrono::microseconds(100) + std::chrono::nanoseconds(bytes);
    const int before = score_;
    const int now = std::clamp(before + (waited ? kScorePerWait : -1), 0, kHighestScore);
    if (now != before) score_ = now;  // A lost update does no harm.
  }

 private:
  // Storage is slow if more than one read in 16 waits. A thread that is preempted now and then does
  // not make it so.
  static constexpr int kScorePerWait = 16;
  static constexpr int kSlowScore = 64;
  static constexpr int kHighestScore = 512;

  std::atomic<int> score_ = 0;
};

}  // namespace feedline
