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

/// A group of threads that a loader can stop, even if the user's code or a server blocks one.
class ThreadGroup {
 public:
  ThreadGroup() = default;
  ThreadGroup(const ThreadGroup&) = delete;
  ThreadGroup& operator=(const ThreadGroup&) = delete;
  ~ThreadGroup() { finish(std::nullopt); }

  /// Starts a thread. `body` must own everything that it uses. Throws std::system_error.
  void start(const char* name, std::function<void()> body);
  /// Makes `check_interrupt` throw on the threads, and joins them. After `timeout`, it detaches
  /// them instead. No thread may be started meanwhile.
  void finish(std::optional<Clock::duration> timeout);

 private:
  struct SharedState {
    std::mutex mutex;
    std::condition_variable changed;
    size_t ended = 0;
    std::atomic<bool> is_finishing = false;
  };

  std::shared_ptr<SharedState> state_ = std::make_shared<SharedState>();
  std::vector<std::thread> threads_;
};

}  // namespace feedline
