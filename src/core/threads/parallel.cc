#include "core/threads/parallel.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

#include "core/threads/interrupt.h"

namespace feedline {
namespace {

// The tasks mostly wait for storage, so a few cores can serve more threads.
constexpr int64_t kMinDefaultThreads = 4;
constexpr int64_t kMaxDefaultThreads = 16;

struct Abandoned : std::exception {};

class Tasks {
 public:
  Tasks(int64_t count, const std::function<void(int64_t)>& task) : task_(task), end_(count) {}

  void work() {
    for (int64_t number = next_++; number < end_; number = next_++) {
      const InterruptScope scope([this, number] {
        if (number >= end_) throw Abandoned();
      });
      try {
        task_(number);
      } catch (...) {
        end_at(number);
      }
    }
  }

  /// Abandons the tasks from `number` on, and records the exception that is being handled.
  void end_at(int64_t number) {
    const std::scoped_lock lock(mutex_);
    if (number >= end_) return;
    end_ = number;
    failure_ = std::current_exception();
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  const std::function<void(int64_t)>& task_;
  std::atomic<int64_t> next_ = 0;
  std::atomic<int64_t> end_;
  std::mutex mutex_;
  std::exception_ptr failure_;
};

}  // namespace

void parallel_for(int64_t count, const std::function<void(int64_t)>& task) {
  const int64_t cores = std::thread::hardware_concurrency();
  parallel_for(count, std::clamp(cores, kMinDefaultThreads, kMaxDefaultThreads), task);
}

void parallel_for(int64_t count, int64_t threads, const std::function<void(int64_t)>& task) {
  Tasks tasks(count, task);
  std::vector<std::future<void>> workers;  // Each waits for its thread when it is destroyed.
  try {
    while (std::ssize(workers) < std::min(count, threads)) {
      workers.push_back(std::async(std::launch::async, &Tasks::work, &tasks));
    }
    for (const auto& worker : workers) {
      while (worker.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready) {
        check_interrupt();
      }
    }
  } catch (...) {
    tasks.end_at(-1);
    throw;
  }
  tasks.rethrow();
}

}  // namespace feedline
