#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "io/descriptor.h"

namespace feedline {

/// The JPEG indexes of all of a user's processes and runs, by a hash of each file's content.
///
/// "records" is only ever appended to. "slots" is a hash table of offsets into it, which grows by
/// adding levels, each four times the last. A record is written before its slot, and is believed
/// only if its key and checksum match. So no lock is needed: whatever goes wrong, be it a race, a
/// kill, a full disk or damage, reads as a miss, and the entry is added again.
class IndexStore {
 public:
  using Key = std::array<uint64_t, 2>;
  /// A smaller scan is indexed about as fast as its index could be fetched.
  static constexpr uint32_t kStoredFrom = 2048;

  struct Location {
    std::string folder;  ///< Empty for none.
    int64_t budget = 0;  ///< In bytes. 0 turns the store off.

    /// From FEEDLINE_CACHE_DIR and FEEDLINE_INDEX_BUDGET.
    static Location from_environment();
  };

  /// Nothing is opened or made until the first lookup. Nothing here throws for an I/O error.
  explicit IndexStore(Location location) : location_(std::move(location)) {}

  static Key key_of(std::span<const uint8_t> file);

  /// Fills `index`, whose size the caller knows, and returns whether it did.
  bool find(const Key& key, std::span<uint8_t> index);
  /// The same, but a miss is not counted: it is for a caller that then leaves the file to another.
  bool try_find(const Key& key, std::span<uint8_t> index);
  /// Does nothing if there is no room.
  void add(const Key& key, std::span<const uint8_t> index);

  const Location& location() const { return location_; }
  int64_t hits() const { return hits_; }
  int64_t misses() const { return misses_; }
  int64_t added() const { return added_; }
  /// Why the last index that was not added was not. Empty if all were, or if the store is off.
  std::string problem() const;
  /// One line for `explain`.
  std::string describe() const;

  struct Usage {
    int64_t entries = 0;
    int64_t bytes = 0;
  };
  static Usage usage(const std::string& folder);
  /// Removes the store's own files. A running loader starts new ones at its next miss.
  static void clear(const std::string& folder);

 private:
  struct Slot {
    int64_t offset = -1;  ///< In "slots". Negative if every level is full.
    uint64_t value = 0;   ///< 0 if it is free.
  };

  void open();
  void reopen_if_cleared();
  Slot probe(const Key& key) const;
  bool is_anothers(const Slot& slot, const Key& key) const;
  bool read_record(int64_t offset, const Key& key, std::span<uint8_t> index) const;
  const char* lack_of_room(int64_t record_bytes, int64_t slots_end) const;
  void complain(const char* problem, int error_number = 0);

  Location location_;
  std::once_flag opened_;
  Descriptor slots_;
  Descriptor records_;
  bool writable_ = false;
  std::mutex adding_;

  std::atomic<int64_t> hits_ = 0;
  std::atomic<int64_t> misses_ = 0;
  std::atomic<int64_t> added_ = 0;
  std::atomic<const char*> problem_ = nullptr;
  std::atomic<int> error_number_ = 0;
};

}  // namespace feedline
