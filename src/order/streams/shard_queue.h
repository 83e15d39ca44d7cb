#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "order/order.h"
#include "sources/stream.h"

// Which rank reads which shard of a stream. A pass goes over each sample once, on all ranks
// together, and each rank starts its next pass when it has finished its slices of the last.

namespace feedline {

/// What a rank has yet to read of one shard in one pass.
struct ShardSlice {
  int64_t pass = 0;
  int64_t shard = 0;
  ShardCursor next = {};
  /// If several ranks read the shard, this one takes the samples whose number modulo `stride` is
  /// `phase`.
  int64_t stride = 1;
  int64_t phase = 0;
};

/// Returns those of `slices` that one rank reads. They go to the ranks in turn, and those that are
/// left over are divided sample by sample, so that every rank gets as many.
std::vector<ShardSlice> deal(const std::vector<ShardSlice>& slices, World world);

/// Returns after how many passes in a row without a sample a rank gives up. The rest of a resumed
/// pass may be empty, and so may a rank's slices of a tiny stream. The chance of that happening 32
/// times for each rank is below e^-32.
inline int64_t most_empty_passes(World world) {
  return world.size == 1 ? 1 : int64_t{32} * world.size;
}

/// The order of one part's shards in every pass, and the slices that one rank reads.
struct ShardOrder {
  StreamPart part;
  World world;
  /// Set if the stream is shuffled.
  std::optional<uint64_t> seed;

  /// Returns how many slices a rank has in each pass.
  int64_t slices_per_pass() const;
  ShardSlice slice(int64_t pass, int64_t number) const;
};

/// The slices that a rank has yet to open before its next pass.
struct ShardQueue {
  int64_t pass = 0;
  /// How many of the rank's slices of `pass` it has opened.
  int64_t opened = 0;
  /// What it has taken over from ranks of another world size. It opens these first.
  std::shared_ptr<const std::vector<ShardSlice>> inherited = nullptr;
  size_t inherited_opened = 0;

  /// Removes and returns the next slice, or nothing if the pass has none left.
  std::optional<ShardSlice> pop(const ShardOrder& order);
};

}  // namespace feedline
