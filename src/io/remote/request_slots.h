#pragma once

#include <cstdint>
#include <deque>

#include "core/threads/fibers.h"
#include "core/threads/process.h"

// Limits concurrent requests, so that they take only a fraction of the process's file descriptors.

namespace feedline::remote {

/// A semaphore for `std::scoped_lock`. It admits callers in the order of their arrival, so that a
/// busy loader cannot starve another, and it calls `check_interrupt` while it waits.
class FairSemaphore {
 public:
  explicit FairSemaphore(int64_t (*capacity)()) : capacity_(capacity) {}

  void lock();
  void unlock();

 private:
  struct Waiter {
    Condition wake;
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
/// Returns the capacity of `request_slots`.
int64_t most_requests();

/// Counts a request as one that cannot start yet, for its lifetime.
class QueuedRequest {
 public:
  QueuedRequest();
  QueuedRequest(const QueuedRequest&) = delete;
  QueuedRequest& operator=(const QueuedRequest&) = delete;
  ~QueuedRequest();

  /// Returns whether the process has one, so that a further request would only wait too.
  static bool exists();
};

}  // namespace feedline::remote
