#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "ops/partial_sample.h"
#include "prepare/shard_index.h"
#include "prepare/storage_speed.h"
#include "sources/records/shard.h"

namespace feedline {

class Features;

/// Reads one shard of a prepared set. It must be owned by a shared pointer, since a sample may go
/// on reading from it. Throughout, `number` counts samples within the shard, and a DataError names
/// the file and the remedy.
class PreparedShard : public std::enable_shared_from_this<PreparedShard> {
 public:
  /// All shards of a set share one `speed`.
  PreparedShard(const std::string& folder, int64_t shard, const Manifest& manifest,
                std::shared_ptr<StorageSpeed> speed);

  const ShardIndex& index() const { return index_; }
  Note note(int64_t number) const;
  /// Returns a sample as it is stored. The rows of an unpacked JPEG may be left unread.
  PartialSample read(int64_t number) const;

 private:
  class UnreadRows;

  int64_t frame_bytes(int64_t number) const;
  void read_part(int64_t number, int64_t offset, std::span<uint8_t> out) const;
  Array read_start(int64_t number, int64_t bytes) const;
  /// Checks that a whole frame is intact, and is the one that the index lists.
  void check_frame(int64_t number, const Array& frame) const;
  /// Returns the whole frame, or only its head, after checking it.
  Array read_checked(int64_t number) const;
  PartialSample read_sample(int64_t number, const Features& record, const Array& frame) const;
  [[noreturn]] void refuse(int64_t number, const std::string& reason) const;

  ShardIndex index_;
  Shard records_;
  int64_t first_;
  size_t steps_;
  std::shared_ptr<StorageSpeed> speed_;
  /// In a shard with unpacked JPEGs, whether each record has passed a check of all its bytes.
  mutable std::vector<std::atomic<bool>> is_checked_;
};

}  // namespace feedline
