#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <string>

#include "core/threads/clock.h"
#include "io/remote/failures.h"

namespace feedline::remote {

using Seconds = std::chrono::duration<double>;

inline Clock::duration in_ticks(Seconds time) {
  return std::chrono::duration_cast<Clock::duration>(time);
}

/// A response that is slower than this counts as silence.
inline constexpr int kMinBytesPerSecond = 256;

/// How often and how long a request is retried.
struct RetryPolicy {
  int retries = 8;
  /// How long a server may be silent.
  Seconds timeout{30};
  /// Called with the URL before a long pause that a server has asked for.
  std::function<void(const std::string&)> announce_wait;

  /// Reads FEEDLINE_REMOTE_RETRIES and FEEDLINE_REMOTE_TIMEOUT.
  static RetryPolicy from_environment();
};

/// Counts the transient failures of one request, and waits between its attempts.
class Backoff {
 public:
  Backoff(const std::string& url, const RetryPolicy& retry_policy)
      : url_(url), policy_(retry_policy) {}
  Backoff(const Backoff&) = delete;
  Backoff& operator=(const Backoff&) = delete;
  /// Counts the request as served, unless an exception ends it.
  ~Backoff();

  /// Waits until the next attempt may start. Throws Error if no attempt remains.
  void wait_after(const TransientFailure& failure);
  /// Throws an Error that names the URL and the failure.
  [[noreturn]] void give_up(const PermanentFailure& failure) const;

 private:
  const std::string& url_;
  const RetryPolicy& policy_;
  int attempts_ = 0;
  Clock::time_point first_failure_;
  Seconds requested_wait_{0};
  int64_t served_at_last_failure_ = 0;
  int exceptions_ = std::uncaught_exceptions();
};

/// Calls `attempt` until it throws no TransientFailure. Failures that are not the file's fault
/// become an Error that names `url`.
template <typename Attempt>
auto with_retries(const std::string& url, const RetryPolicy& retry_policy, Attempt attempt) {
  for (Backoff backoff(url, retry_policy);;) {
    try {
      return attempt();
    } catch (const TransientFailure& failure) {
      backoff.wait_after(failure);
    } catch (const PermanentFailure& failure) {
      backoff.give_up(failure);
    }
  }
}

}  // namespace feedline::remote
