#pragma once

#include <deque>
#include <mutex>
#include <vector>

#include "executors/cuda/driver.h"

namespace feedline::cuda {

/// Frees batches on a stream of its own, once the streams that used them have finished their queued
/// work. Any thread may call it.
class DeferredReleaser {
 public:
  struct Block {
    void* memory;
    size_t bytes;
    Event ready;
    std::vector<Stream> users;
  };

  explicit DeferredReleaser(std::shared_ptr<Driver> driver) : driver_(std::move(driver)) {}

  void release(Block block);
  /// Returns the bytes that have been released, but still wait for a user's stream.
  size_t pending_bytes();

 private:
  void forget_finished();

  std::shared_ptr<Driver> driver_;
  std::shared_ptr<void> stream_ = driver_->make_stream();
  std::mutex mutex_;
  /// Blocks that a capturing stream has used. Recording an event there would invalidate its graph,
  /// so they wait for a later call.
  std::vector<Block> postponed_;
  std::deque<std::pair<Event, size_t>> pending_;
  size_t pending_bytes_ = 0;
};

}  // namespace feedline::cuda
