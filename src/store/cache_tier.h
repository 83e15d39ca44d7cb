#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "feedline/array.h"
#include "io/descriptor.h"

namespace feedline {

/// One tier of the sample cache: a file that many processes fill and read at once. It starts with a
/// table that has an entry for each sample, followed by the samples' blocks in the order in which
/// they were added. Nothing is ever evicted.
///
/// An entry is written after its block and holds the block's checksum, so whatever a crash or a
/// race leaves behind reads as absent. Any thread may use a tier, but a forked child must not.
class CacheTier {
 public:
  struct Entry {
    int64_t offset = 0;  ///< 0 if the sample has no block.
    int64_t size = 0;
    uint64_t stamp = 0;
    uint64_t checksum = 0;
  };

  /// Uses `file`, which may be empty. `budget` limits the bytes of the blocks. Throws Error with
  /// the cause.
  CacheTier(const Descriptor& file, int64_t samples, int64_t budget);

  /// Returns the sample's entry, or nothing if the sample is not stored.
  std::optional<Entry> find(int64_t index) const;
  /// Returns the entry's block, or nothing if it is damaged.
  std::optional<Array> read(int64_t index, const Entry& entry) const;
  /// Adds a block. Returns whether the sample is stored afterwards, or another process is adding
  /// it.
  bool add(int64_t index, uint64_t stamp, const Array& block);

  /// Returns whether the tier is so full that preparing more blocks for it is not worthwhile.
  bool is_full() const;
  /// Returns why the tier stopped growing before it reached its budget, or "" if it did not.
  std::string problem() const;

 private:
  bool append(int64_t index, Entry entry, const Array& block);
  bool give_up(std::string problem);

  const Descriptor file_;
  const Descriptor appender_;
  const int64_t table_bytes_;
  const int64_t budget_;

  mutable std::mutex mutex_;
  std::atomic<int> rejections_in_a_row_ = 0;
  std::string problem_;
};

}  // namespace feedline
