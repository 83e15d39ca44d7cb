#include "executors/cuda/host/deferred_releaser.h"

#include <algorithm>
#include <utility>

#include "feedline/error.h"

namespace feedline::cuda {

void DeferredReleaser::release(Block block) {
  // This comes before the lock, since it throws in a forked child, where the lock may be held
  // forever.
  driver_->wait(stream_.get(), block.ready);
  const std::scoped_lock lock(mutex_);
  postponed_.push_back(std::move(block));
  for (Block& next : std::exchange(postponed_, {})) {
    if (std::ranges::any_of(next.users, [&](Stream user) { return driver_->is_capturing(user); })) {
      postponed_.push_back(std::move(next));
      continue;
    }
    for (Stream user : next.users) driver_->wait(stream_.get(), driver_->record_event(user));
    driver_->release(next.memory, stream_.get());
    pending_.emplace_back(driver_->record_event(stream_.get()), next.bytes);
    pending_bytes_ += next.bytes;
  }
  forget_finished();
}

size_t DeferredReleaser::pending_bytes() {
  const std::scoped_lock lock(mutex_);
  try {
    forget_finished();
    return pending_bytes_;
  } catch (const DeviceError&) {
    return 0;  // The next use of the GPU reports the error.
  }
}

void DeferredReleaser::forget_finished() {
  for (; !pending_.empty() && driver_->is_complete(pending_.front().first); pending_.pop_front()) {
    pending_bytes_ -= pending_.front().second;
  }
}

}  // namespace feedline::cuda
