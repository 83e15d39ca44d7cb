#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/args.h"
#include "order/streams/shard_queue.h"

// How far one rank has come in a stream, and the saved form of that. docs/reference/formats.md
// describes it.

namespace feedline {

/// Where a sample in a shuffle buffer has come from.
struct SampleAddress {
  int64_t pass = 0;
  int64_t shard = 0;
  ShardCursor begin = {};
  int64_t end_offset = 0;
  int64_t bytes = 0;
};

/// A shuffle buffer without the samples' data, just after some of them were drawn.
struct BufferState {
  ShardQueue queue;
  /// The slices that are being read, a sample from each in turn. `turn` is the next one's position.
  std::vector<ShardSlice> open = {};
  size_t turn = 0;
  /// The first `drawn` are delivered next, in this order.
  std::vector<SampleAddress> samples = {};
  size_t drawn = 0;
  /// How many times samples were drawn in this pass.
  int64_t round = 0;
  /// Whether the drawn samples are the rank's last of the pass.
  bool ends_pass = false;
};

struct PartPosition {
  std::shared_ptr<const BufferState> state;
  /// How many of the state's drawn samples are delivered.
  size_t delivered = 0;

  int64_t finished_passes() const {
    return state->queue.pass + (state->ends_pass && delivered == state->drawn ? 1 : 0);
  }
  bool operator==(const PartPosition&) const = default;
};

struct StreamPosition {
  World world;
  /// Whether an epoch is a given number of samples, so that the next goes on from here.
  bool spans_epochs = false;
  /// How many samples this rank has taken from the parts, before any Filter.
  int64_t draws = 0;
  std::vector<PartPosition> parts = {};

  /// Positions are equal only if one was copied from the other, since buffers compare by address.
  bool operator==(const StreamPosition&) const = default;
};

/// Returns the position at which each part starts `pass`.
StreamPosition start_of_pass(const Stream& stream, int64_t pass, World world, bool spans_epochs);

Value save_position(const StreamPosition& position);
/// Reads what `save_position` has returned. Throws ConfigError unless it suits `stream`.
StreamPosition load_position(const Value& saved, const Stream& stream, bool spans_epochs);

/// Divides what all ranks of one world have left among the ranks of `world`, and returns this
/// rank's position. `seed` is set if the stream is shuffled.
StreamPosition reshard(std::span<const StreamPosition> ranks, World world, const Stream& stream,
                       std::optional<uint64_t> seed);

}  // namespace feedline
