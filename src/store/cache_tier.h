#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "feedline/array.h"
#include "io/descriptor.h"

namespace feedline {

/// Blocks of bytes by sample number, in one file that many processes fill and read at once: a
/// table with an entry for each sample, and then the blocks as they came. Nothing is ever evicted.
///
/// An entry is written after its block and holds its checksum, so whatever a crash or a race leaves
/// reads as absent. Any thread may use it, but not a forked child.
class CacheTier {
 public:
  struct Entry {
    int64_t offset = 0;  ///< 0 if there is none.
    int64_t size = 0;
    uint64_t stamp = 0;
    uint64_t checksum = 0;
  };

  /// The file may be empty. `budget` is for the blocks. Throws Error with the cause.
  CacheTier(const Descriptor& file, int64_t samples, int64_t budget);

  std::optional<Entry> find(int64_t index) const;
  /// Nothing if it is damaged.
  std::optional<Array> read(int64_t index, const Entry& entry) const;
  /// Returns whether it is there now, or is being added by another.
  bool add(int64_t index, uint64_t stamp, const Array& block);

  /// Whether it is no longer worth making a block.
  bool is_full() const;
  /// Why it stopped short of its budget, if it did.
  std::string problem() const;

 private:
  bool append(int64_t index, Entry entry, const Array& block);
  bool give_up(std::string problem);

  const Descriptor file_;
  const Descriptor appender_;
  const int64_t table_bytes_;
  const int64_t budget_;

  mutable std::mutex mutex_;
  std::atomic<int> misfits_in_a_row_ = 0;
  std::string problem_;
};

}  // namespace feedline
