#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "feedline/array.h"
#include "store/append_files.h"

namespace feedline {

/// One tier of the sample cache, which many processes fill and read at once. It has a table with an
/// entry for each sample, and a log of the samples' blocks. Nothing is ever evicted.
///
/// An entry is written after its block and holds the block's checksum, so whatever a crash or a
/// race leaves behind reads as absent. Any thread may use a tier, but a forked child must not.
class CacheTier {
 public:
  struct Entry {
    int64_t position = 0;
    int64_t size = 0;  ///< 0 if the sample has no block.
    uint64_t stamp = 0;
    uint64_t checksum = 0;
  };

  /// Returns how many files of blocks the tier has. The first to ask decides, and has just opened
  /// `table`: a process that is short of descriptors takes only one.
  static int block_files(const Descriptor& table);

  /// The files may be empty, and must outlive the tier. `budget` limits the bytes of the blocks.
  /// Throws Error with the cause.
  CacheTier(const Descriptor& table, const AppendFiles::Descriptors& blocks, int64_t samples,
            int64_t budget);

  /// Returns the sample's entry, or nothing if the sample is not stored.
  std::optional<Entry> find(int64_t index) const;
  /// Returns the entry's block, or nothing if it is damaged.
  std::optional<Array> read(int64_t index, const Entry& entry) const;
  /// Adds a block. Returns whether the sample is stored afterwards, or another thread or process is
  /// adding it.
  bool add(int64_t index, uint64_t stamp, const Array& block);

  /// Returns whether the tier is so full that preparing more blocks for it is not worthwhile.
  bool is_full() const;
  /// Returns why the tier stopped growing before it reached its budget, or "" if it did not.
  std::string problem() const;

 private:
  class Claim;

  bool append(int64_t index, Entry entry, const Array& block);
  bool give_up(std::string problem);

  const Descriptor& table_;
  AppendFiles blocks_;
  /// For each remainder of a sample's number, 1 more than the number that is being added, or 0.
  std::array<std::atomic<int64_t>, 1024> claims_{};
  std::atomic<int> rejections_in_a_row_ = 0;

  mutable std::mutex problem_mutex_;
  std::string problem_;
};

}  // namespace feedline
