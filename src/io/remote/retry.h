#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <string>

#include "io/remote/failures.h"

namespace feedline::remote {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// How often a waiting thread calls `check_interrupt`.
inline constexpr std::chrono::milliseconds kInterruptInterval{50};

/// A reply that is slower than this counts as silence.
inline constexpr int kLeastBytesPerSecond = 256;

struct RetryPolicy {
  int retries = 8;
  /// How long a server may be silent.
  Seconds timeout{30};
  /// Gets the URL before a long pause that a server has asked for.
  std::function<void(const std::string&)> announce_wait;

  static RetryPolicy from_environment();
};

/// Counts the setbacks of one request.
class Backoff {
 public:
  Backoff(const std::string& url, const RetryPolicy& patience) : url_(url), patience_(patience) {}
  Backoff(const Backoff&) = delete;
  Backoff& operator=(const Backoff&) = delete;
  /// Counts the request as served, unless an exception ends it.
  ~Backoff();

  /// Waits until it is time for the next attempt. Throws Error if there is to be none.
  void wait_after(const TransientFailure& setback);
  [[noreturn]] void give_up(const PermanentFailure& failure) const;

 private:
  const std::string& url_;
  const RetryPolicy& patience_;
  int attempts_ = 0;
  Clock::time_point first_setback_;
  Seconds asked_pauses_{0};
  int64_t served_at_last_setback_ = 0;
  int exceptions_ = std::uncaught_exceptions();
};

/// Calls `attempt` until it throws no Setback, and adds `url` to what is no fault of the file.
template <typename Attempt>
auto with_retries(const std::string& url, const RetryPolicy& patience, Attempt attempt) {
  for (Backoff backoff(url, patience);;) {
    try {
      return attempt();
    } catch (const TransientFailure& setback) {
      backoff.wait_after(setback);
    } catch (const PermanentFailure& failure) {
      backoff.give_up(failure);
    }
  }
}

}  // namespace feedline::remote
