#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>

#include "core/threads/process.h"

// Limits concurrent requests, so that they take only a fraction of the process's file descriptors.

namespace feedline::remote {

/// A semaphore for `std::scoped_lock`. It admits threads in the order of their arrival, so that a
/// busy loader cannot starve another, and it calls `check_interrupt` while it waits.
class FairSemaphore {
 public:
  explicit FairSemaphore(int64_t (*capacity)()) : capacity_(capacity) {}

  void lock();
  void unlock();

 private:
  struct Waiter {
    std::condition_variable wake;
    bool is_admitted = false;
  };

  void release();

  int64_t (*capacity_)();
  // `lock_remote_state` guards these.
  ForkDetector process_;
  int64_t taken_ = 0;
  std::deque<Waiter*> waiting_;
};

/// Returns the process-wide semaphore. Every request holds it, whichever loader it belongs to.
FairSemaphore& request_slots();

}  // namespace feedline::remote
