#pragma once

#include <chrono>
#include <ctime>

namespace feedline {

using Clock = std::chrono::steady_clock;

inline double seconds_on(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

/// Returns the CPU time that the calling thread has used.
inline double thread_seconds() { return seconds_on(CLOCK_THREAD_CPUTIME_ID); }
/// Returns the CPU time that the whole process has used.
inline double process_seconds() { return seconds_on(CLOCK_PROCESS_CPUTIME_ID); }

}  // namespace feedline
