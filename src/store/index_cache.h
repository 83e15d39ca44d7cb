#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "core/threads/process.h"
#include "store/append_files.h"
#include "store/index_record.h"

namespace feedline {

/// The index's entries in the cache folder, for all of a user's processes and runs.
///
/// Records are only ever appended. The file "slots" is a hash table of their positions, which grows
/// by adding levels, each four times as large as the last. A record is written before its slot, and
/// is used only if its key and checksum match. No file lock is needed: a race, a kill, a full disk
/// or damage reads as a miss, and the entry is added again. Nothing here throws for an I/O error.
class IndexCache {
 public:
  /// Why an entry was not added.
  struct Problem {
    const char* text = nullptr;
    int error_number = 0;
  };
  struct Usage {
    int64_t entries = 0;
    int64_t bytes = 0;
  };

  /// Returns the process's cache with these arguments. Loaders share it, to save descriptors.
  static std::shared_ptr<IndexCache> open(const std::string& cache_folder, int64_t budget);
  IndexCache(std::string cache_folder, int64_t budget);

  /// Looks up `key` and fills `entry`, whose size the caller knows. Returns whether it was found.
  bool find(const IndexKey& key, std::span<uint8_t> entry) const;
  /// Adds an entry, in place of any other with its key.
  std::optional<Problem> add(const IndexKey& key, std::span<const uint8_t> entry);
  /// Opens or creates a file that is removed when the entries are. The result may be empty.
  Descriptor open_side_file(const std::string& name) const;

  static Usage usage(const std::string& cache_folder);
  /// Removes the files of all versions. A running loader starts new ones at its next miss.
  static void clear(const std::string& cache_folder);

  /// Returns how often the cache has started new files because it had been cleared.
  int reopenings() const { return reopenings_; }

 private:
  struct Files {
    Descriptor slots;
    std::array<Descriptor, AppendFiles::kFiles> records;
    /// The errno that keeps any of them from being written, or 0.
    int error_number = 0;
  };
  struct Slot {
    int64_t offset = -1;   ///< The offset in "slots". Negative if every level is full.
    uint64_t value = 0;    ///< 0 if the slot is free.
    uint64_t read_at = 0;  ///< The value of `slots_written_` before the slot was read.
  };
  /// A slot is written under the stripe that its offset selects.
  struct Stripe {
    std::mutex mutex;
    uint64_t written_at = 0;
  };

  Files open_files() const;
  bool is_intact() const;
  void reopen();
  Slot probe(const IndexKey& key) const;
  bool belongs_to_other_key(const Slot& slot, const IndexKey& key) const;
  std::optional<Problem> publish(Slot slot, const IndexKey& key, int64_t position);

  const std::string cache_folder_;
  const int64_t budget_;
  const ForkDetector process_;
  const Files files_;
  AppendFiles records_;
  std::mutex reopen_mutex_;
  std::atomic<int> reopenings_ = 0;
  std::array<Stripe, 251> stripes_;
  std::atomic<uint64_t> slots_written_ = 0;
};

}  // namespace feedline
