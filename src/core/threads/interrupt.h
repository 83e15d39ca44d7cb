#pragma once

#include <functional>
#include <utility>

namespace feedline {

/// Lets a front end interrupt long work on the current thread, as for Ctrl-C. While the scope
/// exists, `check_interrupt` calls `check`, which throws to stop the work.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<void()> check)
      : outer_(std::exchange(current(), std::move(check))) {}
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope() { current() = std::move(outer_); }

  static std::function<void()>& current() {
    thread_local std::function<void()> check;
    return check;
  }

 private:
  std::function<void()> outer_;
};

/// Throws if the current thread's work should stop. Long loops and waits call it regularly.
inline void check_interrupt() {
  if (const auto check = InterruptScope::current()) check();
}

}  // namespace feedline
