#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "order/streams/shard_prefetcher.h"
#include "order/streams/stream_position.h"

namespace feedline {

/// One sample of a stream, in the order of delivery.
struct StreamSample {
  int64_t pass = 0;
  int64_t index = 0;
  LoadSample load;
  /// Roughly the memory that it takes while it waits in a queue.
  int64_t bytes = 0;
  /// The damaged shards that were met since the sample before.
  std::vector<DataError> damage = {};
};

/// Gives one rank's samples of one part of a stream, pass after pass.
///
/// It fills up from several shards, a sample from each in turn. It then draws some of its samples
/// at random, and fills up again while those are delivered. So the order never depends on when a
/// read ends. Without a shuffle, it reads one shard at a time and draws in order.
class ShuffleBuffer {
 public:
  struct Options {
    ShardOrder order;
    /// It is full at either limit.
    int64_t samples;
    int64_t bytes;
    /// How many shards are read at once.
    size_t interleave;
    /// How many samples may be asked for at once.
    int64_t burst;
    /// How many bytes to read ahead, if that is more than `burst` samples.
    int64_t burst_bytes;
    /// Whether it reads ahead into the next pass.
    bool crosses_passes;
  };

  ShuffleBuffer(std::shared_ptr<const Stream> stream, Options options, PartPosition position);

  /// Returns the next sample, or nothing if that is still being read. Throws if storage fails, or
  /// if the part has no sample at all.
  std::optional<StreamSample> next();
  /// Returns the position after the last sample that `next` has given.
  const PartPosition& position() const { return position_; }

  /// See `ShardPrefetcher::waiter`.
  std::function<void(Clock::duration)> waiter() const { return prefetcher_.waiter(); }
  /// Returns the name of the shard that `next` is waiting for.
  std::string awaited_shard() const;

 private:
  struct Entry {
    SampleAddress address;
    LoadSample load;
  };

  std::vector<Entry> restore(std::span<const SampleAddress> addresses) const;
  /// Reads on as far as it can. Returns whether it is full, or the pass has no sample left.
  bool fill();
  bool open_slices();
  void draw();
  void note_empty_pass();

  const std::shared_ptr<const Stream> stream_;
  const Options options_;
  ShardPrefetcher prefetcher_;

  PartPosition position_;
  /// The samples that `position_` has drawn.
  std::vector<Entry> drawn_;
  std::vector<DataError> drawn_damage_;

  // The rest is ahead of `position_`, by what was read since.
  ShardQueue queue_;
  /// Is ahead of `queue_` by the slices that the prefetcher has been told of.
  ShardQueue announced_;
  std::vector<ShardSlice> open_;
  std::vector<ShardPrefetcher::Handle> downloads_;
  size_t turn_;
  int64_t round_;
  std::vector<Entry> waiting_;
  int64_t waiting_bytes_ = 0;
  std::vector<DataError> damage_;
  int64_t empty_passes_ = 0;
};

}  // namespace feedline
