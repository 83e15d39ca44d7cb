#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "core/threads/clock.h"

namespace feedline {

/// Threads that end with a loader, even if the user's code or a server keeps one waiting.
class ThreadGroup {
 public:
  ThreadGroup() = default;
  ThreadGroup(const ThreadGroup&) = delete;
  ThreadGroup& operator=(const ThreadGroup&) = delete;
  ~ThreadGroup() { finish(std::nullopt); }

  /// `body` must own all that it uses. Throws std::system_error.
  void start(const char* name, std::function<void()> body);
  /// Makes `check_interrupt` throw on them, and waits for them. After `patience`, it leaves them to
  /// end by themselves. Nothing may be started meanwhile.
  void finish(std::optional<Clock::duration> patience);

 private:
  struct Roll {
    std::mutex mutex;
    std::condition_variable changed;
    size_t ended = 0;
    std::atomic<bool> is_finishing = false;
  };

  std::shared_ptr<Roll> roll_ = std::make_shared<Roll>();
  std::vector<std::thread> threads_;
};

}  // namespace feedline
