#pragma once

#include <memory>

#include "core/threads/thread_group.h"
#include "order/streams/shard_queue.h"

namespace feedline {

/// Reads the slices of one part ahead of their use, each from front to back on one thread. No call
/// waits for storage. One thread at a time may use it.
class ShardPrefetcher {
 public:
  /// One slice on its way from storage.
  struct Download;
  using Handle = std::shared_ptr<Download>;

  struct Options {
    std::optional<uint64_t> seed;
    /// How many samples to keep ready for each slice that is in use, and for those that follow.
    int64_t samples_in_use;
    int64_t samples_ahead;
    /// The same in bytes. Reading pauses only when both amounts are ready.
    int64_t bytes_in_use;
    int64_t bytes_ahead;
  };

  enum class Status : uint8_t { kSample, kNotYet, kEnd };

  ShardPrefetcher(std::shared_ptr<const Stream> stream, Options options);
  ShardPrefetcher(const ShardPrefetcher&) = delete;
  ShardPrefetcher& operator=(const ShardPrefetcher&) = delete;
  ~ShardPrefetcher();

  /// Announces a slice that will be used after those announced before it.
  void announce(const ShardSlice& slice);
  /// Returns how many slices are announced and not yet in use.
  size_t announced() const;
  /// Puts the oldest announced slice to use.
  Handle use_next();
  /// Takes a slice's next sample. In place of `kEnd`, it throws what the reading has failed with.
  Status take(Download& download, StreamRecord& record);

  /// Returns a function that waits, for a given time at most, until the last `take` that returned
  /// `kNotYet` would do more. It may outlive this object.
  std::function<void(Clock::duration)> waiter() const;

 private:
  struct Shared;
  void start_threads();

  std::shared_ptr<Shared> shared_;
  ThreadGroup threads_;
};

}  // namespace feedline
