#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "io/descriptor.h"

namespace feedline {

/// Stores JPEG indexes on disk for all of a user's processes and runs, keyed by a hash of each
/// file's content.
///
/// The file "records" is only ever appended to. The file "slots" is a hash table of offsets into
/// it, which grows by adding levels, each four times as large as the last. A record is written
/// before its slot, and is used only if its key and checksum match. No file lock is needed: a race,
/// a kill, a full disk or damage reads as a miss, and the entry is added again.
class IndexStore {
 public:
  using Key = std::array<uint64_t, 2>;
  /// The smallest scan, in bytes, whose index is stored. A smaller one is indexed about as fast as
  /// its index could be fetched.
  static constexpr uint32_t kStoredFrom = 2048;

  struct Location {
    std::string folder;  ///< Empty if there is no cache folder.
    int64_t budget = 0;  ///< In bytes. 0 turns the store off.

    /// Reads FEEDLINE_CACHE_DIR and FEEDLINE_INDEX_BUDGET.
    static Location from_environment();
  };

  /// Nothing is opened or made until the first lookup. Nothing here throws for an I/O error.
  explicit IndexStore(Location location) : location_(std::move(location)) {}

  static Key key_of(std::span<const uint8_t> file);

  /// Looks up `key` and fills `index`, whose size the caller knows. Returns whether it was found.
  bool find(const Key& key, std::span<uint8_t> index);
  /// Stores an index, unless there is no room.
  void add(const Key& key, std::span<const uint8_t> index);

  const Location& location() const { return location_; }
  int64_t hits() const { return hits_; }
  int64_t misses() const { return misses_; }
  int64_t added() const { return added_; }
  /// Returns why the last `add` that failed did so, or "" if none failed or the store is off.
  std::string problem() const;
  /// Returns one line for `explain`.
  std::string describe() const;

  struct Usage {
    int64_t entries = 0;
    int64_t bytes = 0;
  };
  static Usage usage(const std::string& folder);
  /// Removes the store's own files. A running loader starts new ones at its next miss.
  static void clear(const std::string& folder);

 private:
  static constexpr int64_t kFirstLevelBuckets = 16;

  struct Slot {
    int64_t offset = -1;  ///< The offset in "slots". Negative if every level is full.
    uint64_t value = 0;   ///< 0 if the slot is free.
  };

  void open();
  void reopen_if_cleared();
  Slot probe(const Key& key) const;
  bool belongs_to_other_key(const Slot& slot, const Key& key) const;
  bool read_record(int64_t offset, const Key& key, std::span<uint8_t> index) const;
  /// Returns the offset of the record, or nothing if it was not written. errno then says why.
  std::optional<uint64_t> append_record(const Key& key, std::span<const uint8_t> index);
  const char* why_no_room(int64_t record_bytes, int64_t slots_end) const;
  void set_problem(const char* problem, int error_number = 0);

  Location location_;
  std::once_flag opened_;
  Descriptor slots_;
  Descriptor records_;
  bool writable_ = false;
  /// Keys that may share a bucket take the same of these, so that they never pick the same slot.
  std::array<std::mutex, kFirstLevelBuckets> bucket_mutexes_;
  /// This process's threads use one position in "records".
  std::mutex append_mutex_;

  std::atomic<int64_t> hits_ = 0;
  std::atomic<int64_t> misses_ = 0;
  std::atomic<int64_t> added_ = 0;
  std::atomic<const char*> problem_ = nullptr;
  std::atomic<int> error_number_ = 0;
};

}  // namespace feedline
