#include "io/remote/request_slots.h"

#include <sys/resource.h>

#include <algorithm>

#include "core/threads/interrupt.h"
#include "io/remote/retry.h"
#include "io/remote/state_lock.h"

namespace feedline::remote {
namespace {

// A connection has three or four descriptors, so requests take up to 40% of the limit. Local shards
// take up to 25%, which leaves a third to the program.
int64_t most_requests() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int64_t>(std::max<rlim_t>(limit.rlim_cur / 10, 1));
}

// Never destroyed, since a worker thread may outlive the program's statics.
FairSemaphore* const kRequestSlots = new FairSemaphore(most_requests);

}  // namespace

void FairSemaphore::lock() {
  auto state_lock = lock_remote_state();
  if (process_.forked()) *this = FairSemaphore(capacity_);  // The holders do not exist in a child.
  if (waiting_.empty() && taken_ < capacity_()) {
    ++taken_;
    return;
  }
  Waiter self;
  waiting_.push_back(&self);
  while (!self.wake.wait_for(state_lock, kInterruptInterval, [&] { return self.is_admitted; })) {
    state_lock.unlock();
    try {
      check_interrupt();
    } catch (...) {
      state_lock.lock();
      std::erase(waiting_, &self);
      if (self.is_admitted) release();
      throw;
    }
    state_lock.lock();
  }
}

void FairSemaphore::unlock() {
  const auto state_lock = lock_remote_state();
  release();
}

void FairSemaphore::release() {
  if (waiting_.empty()) {
    --taken_;
    return;
  }
  waiting_.front()->is_admitted = true;
  waiting_.front()->wake.notify_one();
  waiting_.pop_front();
}

FairSemaphore& request_slots() { return *kRequestSlots; }

}  // namespace feedline::remote
