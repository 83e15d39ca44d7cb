#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "feedline/source.h"

namespace feedline {

/// A place between two samples of a shard. Saved states hold these, so their meaning for a given
/// file must never change.
struct ShardCursor {
  /// How many of the shard's samples come before this place.
  int64_t number = 0;
  /// Where to go on reading, in units of the format's choice, or `kUnseekable`.
  int64_t offset = 0;
  /// The file's size, by which a resumed run notices that it was replaced. It is 0 at the start of
  /// a shard that has not been opened.
  int64_t file_size = 0;

  /// The offset in a file that can be read only from its start, such as a compressed one.
  static constexpr int64_t kUnseekable = -1;
};

/// Returns a sample, or throws DataError if it is bad. Any thread or fiber may call it, any number
/// of times.
using LoadSample = std::function<Sample()>;

/// One sample of a stream, as it waits in the shuffle buffer.
struct StreamRecord {
  /// The place before the sample.
  ShardCursor begin;
  /// The offset of the place after it.
  int64_t end_offset = 0;
  /// Roughly the memory that `load` keeps alive. It limits the buffer and so decides the order,
  /// which is why it must depend only on the file's content.
  int64_t bytes = 0;
  /// Parses the sample, which has been read already. It should keep no other sample's bytes alive.
  LoadSample load;
};

/// Which part of which shard to read.
struct ShardVisit {
  int64_t shard = 0;
  /// If its offset is `kUnseekable`, the shard is read from its start, and the first `from.number`
  /// samples are skipped.
  ShardCursor from = {};
  /// The seed of this pass over the stream, if it is shuffled. Streams of files ignore it.
  std::optional<uint64_t> seed = std::nullopt;
};

/// Consecutive shards that make passes of their own, as each source within a Mix does.
struct StreamPart {
  int64_t first_shard = 0;
  int64_t shards = 0;
  /// The fraction of the samples to draw from it.
  double weight = 1;
};

/// A source whose shards are read front to back, so that it has no length and no numbered samples.
/// A sample's index is its shard's number times 2^32, plus its number in that shard.
class Stream : public Source {
 public:
  static constexpr int kNumberBits = 32;

  virtual int64_t shards() const = 0;
  virtual std::vector<StreamPart> parts() const { return {{0, shards()}}; }
  /// Returns the shard's path, for messages.
  virtual std::string shard_name(int64_t shard) const = 0;
  /// Gives `take` each sample from `visit.from` on, in order. `take` may wait, and throws to end
  /// the reading. Many threads call this at once, but no fiber does. If the shard is missing or
  /// damaged, it gives the samples before the damage, and then throws DataError with the cause.
  virtual void read_shard(const ShardVisit& visit,
                          const std::function<void(StreamRecord)>& take) const = 0;
  /// Reads again one sample that `read_shard` has given with a seekable offset, and as little else
  /// as it can. A resumed run does so for the samples that were in the buffer. Any thread or fiber
  /// may call it.
  virtual Sample read_again(int64_t shard, const ShardCursor& begin, int64_t end_offset) const = 0;
  /// Returns the index of the sample after `begin`.
  virtual int64_t index_of(int64_t shard, const ShardCursor& begin) const {
    return (shard << kNumberBits) + begin.number;
  }

  std::string name(int64_t index) const override;
  bool reads_storage() const override { return true; }

  // These three throw a ConfigError, which refuses every use that needs numbered samples.
  int64_t size() const final;
  Sample read(int64_t index) const final;
  Value cell(std::string_view column, int64_t index) const final;

 protected:
  /// Throws DataError if `cursor` comes from a file of another size.
  static void check_file_size(const ShardCursor& cursor, int64_t size);
};

/// Returns `source` as a stream, or null if it is none.
inline const Stream* as_stream(const Source& source) {
  return dynamic_cast<const Stream*>(&source);
}

}  // namespace feedline
