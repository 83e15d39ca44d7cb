#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "core/threads/clock.h"

// Fibers let hundreds of blocking calls wait on a few threads. A fiber gives its thread to the
// others only within the functions of this file, which work on an ordinary thread too. Code that
// may run on a fiber must hold no other lock across them, and must wait in no other way.

namespace feedline {

/// How often a waiting thread calls `check_interrupt`.
inline constexpr std::chrono::milliseconds kInterruptInterval{50};

class Fiber;

/// Runs fibers, each of which stays on one thread.
class FiberPool {
 public:
  /// It starts up to `most_threads` for the fibers, and `most_helpers` for `run_blocking`.
  FiberPool(const char* name, int most_threads, int most_helpers);
  FiberPool(const FiberPool&) = delete;
  FiberPool& operator=(const FiberPool&) = delete;
  ~FiberPool() { finish(std::nullopt); }

  /// Starts a fiber. `body` must own everything that it uses, and must not throw. Throws
  /// std::system_error or std::bad_alloc.
  void start(std::function<void()> body);
  /// Returns how many threads it has started, of both kinds.
  int threads() const;
  /// Makes `check_interrupt` throw on the fibers, and waits for them to end. After `timeout`, it
  /// detaches their threads instead. No fiber may be started meanwhile.
  void finish(std::optional<Clock::duration> timeout);

  class State;

 private:
  std::shared_ptr<State> state_;
};

/// Returns a number that tells the calling fiber from all others, or 0 on an ordinary thread.
int fiber_number();
inline bool is_on_fiber() { return fiber_number() != 0; }

/// Returns a pointer that each fiber and each thread has for itself. `run_blocking` passes it on.
void*& fiber_local();

/// The part of `run_blocking` that only a fiber needs.
void run_on_helper_thread(const std::function<void()>& call);

/// Runs `call`, which may block its thread or needs a thread's own stack, as Python does. A fiber
/// hands it to a helper thread, so `call` must not wait for anything that a fiber holds.
template <typename Call>
void run_blocking(const Call& call) {
  is_on_fiber() ? run_on_helper_thread(std::cref(call)) : call();
}

/// A condition variable for fibers and threads. Every call needs the mutex, notifications too.
class Condition {
 public:
  static constexpr Clock::time_point kNever = Clock::time_point::max();

  /// Waits for a notification or `deadline`. It may also return for no reason.
  void wait(std::unique_lock<std::mutex>& lock, Clock::time_point deadline = kNever);
  /// Waits until `is_met` or `deadline`, and returns `is_met`. Meanwhile it calls `check_interrupt`
  /// without the mutex. It has the mutex again when that throws.
  bool wait_interruptibly(std::unique_lock<std::mutex>& lock, const std::function<bool()>& is_met,
                          Clock::time_point deadline = kNever);

  void notify_one();
  void notify_all();

 private:
  struct Waiter {
    Fiber* fiber;
    std::condition_variable wake = {};  ///< For a thread.
    bool is_notified = false;
  };

  std::deque<Waiter*> waiters_;
};

/// Sleeps, and calls `check_interrupt` meanwhile.
void sleep_interruptibly(Clock::duration time);

}  // namespace feedline
