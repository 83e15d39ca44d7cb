#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>

namespace feedline {

/// Does the iterations of a loop from `begin` up to `end`.
using LoopBody = std::function<void(int64_t begin, int64_t end)>;

/// Runs a loop of `count` independent iterations, each of which touches about `bytes_each`. On a
/// worker thread, a large loop is split into chunks, and the pool's idle workers take some of them.
/// Unlike `parallel_for`, it starts no thread.
void run_shared_loop(int64_t count, int64_t bytes_each, const LoopBody& body);

/// The state of one such loop.
class SharedLoop {
 public:
  using Publisher = std::function<void(const std::shared_ptr<SharedLoop>&)>;
  /// Sets the function that offers the calling thread's loops to other threads.
  static void publish_with(Publisher publisher);

  /// `body` must last until `join` returns.
  SharedLoop(int64_t count, int64_t chunk, const LoopBody& body)
      : count_(count), chunk_(chunk), body_(body), unfinished_(count) {}

  bool has_work() const { return next_ < count_; }
  /// Runs chunks until none is left to claim. Any thread may call it.
  void work();
  /// Waits for every chunk, and rethrows the exception of one that failed.
  void join();

 private:
  const int64_t count_;
  const int64_t chunk_;
  const LoopBody& body_;
  std::atomic<int64_t> next_ = 0;

  std::mutex mutex_;
  std::condition_variable finished_;
  int64_t unfinished_;
  std::exception_ptr failure_;
};

}  // namespace feedline
