#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>

#include "core/threads/process.h"

// Keeps the descriptors that requests take within a share of the process's limit.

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
  // These need the tables' lock.
  ForkDetector process_;
  int64_t taken_ = 0;
  std::deque<Waiter*> waiting_;
};

/// Every request holds one of these, whichever loader and reader it belongs to.
FairSemaphore& request_slots();

}  // namespace feedline::remote
