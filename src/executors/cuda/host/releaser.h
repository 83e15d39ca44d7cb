#pragma once

#include <deque>
#include <mutex>
#include <vector>

#include "executors/cuda/driver.h"

namespace feedline::cuda {

/// Frees batches once their users' streams have got that far, on a stream of its own. Any thread
/// may call it.
class Releaser {
 public:
  struct Block {
    void* memory;
    size_t bytes;
    Event ready;
    std::vector<Stream> users;
  };

  explicit Releaser(std::shared_ptr<Driver> driver) : driver_(std::move(driver)) {}

  void release(Block block);
  /// What has been released, but still waits for a user's stream.
  size_t pending_bytes();

 private:
  void forget_finished();

  std::shared_ptr<Driver> driver_;
  std::shared_ptr<void> stream_ = driver_->make_stream();
  std::mutex mutex_;
  /// An event on a stream that is capturing a graph would spoil it, so these wait for a later call.
  std::vector<Block> postponed_;
  std::deque<std::pair<Event, size_t>> pending_;
  size_t pending_bytes_ = 0;
};

}  // namespace feedline::cuda
