#include "io/remote/request_slots.h"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>

#include "io/remote/state_lock.h"

namespace feedline::remote {
namespace {

std::atomic<int64_t> queued_requests = 0;
[[maybe_unused]] const int kForgetQueuedInChild =
    pthread_atfork(nullptr, nullptr, [] { queued_requests = 0; });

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
  const QueuedRequest queued;
  try {
    self.wake.wait_interruptibly(state_lock, [&] { return self.is_admitted; });
  } catch (...) {
    std::erase(waiting_, &self);
    if (self.is_admitted) release();
    throw;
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

// A request has up to two connections, and one more descriptor while it connects, so requests take
// under 40% of the limit. Local shards take up to 25%, which leaves a third to the program.
int64_t most_requests() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int64_t>(std::max<rlim_t>(limit.rlim_cur / 8, 1));
}

QueuedRequest::QueuedRequest() { ++queued_requests; }

QueuedRequest::~QueuedRequest() { --queued_requests; }

bool QueuedRequest::exists() { return queued_requests > 0; }

}  // namespace feedline::remote
