#pragma once

#include <functional>
#include <utility>

namespace feedline {

/// Lets a front end stop long work on its own thread, as for Ctrl-C. While this lives,
/// `check_interrupt` calls `check`, which throws to stop.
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

inline void check_interrupt() {
  if (const auto check = InterruptScope::current()) check();
}

}  // namespace feedline
