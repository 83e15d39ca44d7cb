#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "store/cache_tier.h"
#include "store/memory_file.h"

namespace feedline {

/// The sample cache: one tier in memory, and one on disk for what does not fit there. A tier that
/// cannot be opened is left out, and reported by `problems`. Any thread may use the cache, but a
/// forked child must not.
class SampleCache {
 public:
  struct Key {
    /// Identifies the source and the steps. Without it, the cache is private to this object and
    /// does not outlive it.
    std::optional<uint64_t> identity;
    /// A hash of the source's content. Opening one version removes the identity's other versions
    /// from the disk.
    uint64_t version = 0;
    /// Whether a sample's stamp is checked at every use, and not only at the first.
    bool is_mutable = false;
  };
  struct Usage {
    int64_t caches = 0;
    int64_t bytes = 0;
  };
  /// Returns a sample's stamp, or nothing for a sample that must not be cached.
  using StampOf = std::function<std::optional<uint64_t>(int64_t index)>;

  SampleCache(const Key& key, int64_t samples, int64_t memory, int64_t disk, StampOf stamp_of);

  /// Returns a sample's block if it is cached and current. Unless the source is mutable, the stamp
  /// is checked only the first time, so that later epochs do not touch the storage.
  std::optional<Array> find(int64_t index);
  bool has_room() const;
  /// Adds a sample's block. `stamp` must have been taken before the sample was read.
  void add(int64_t index, uint64_t stamp, const Array& block);

  std::vector<std::string> problems() const;

  // These two cover all of this user's sample caches on disk.
  static Usage usage();
  static void clear();

 private:
  void open_memory(const std::string& name, int64_t samples, int64_t budget);
  void open_disk(const std::string& name, int64_t samples, int64_t budget);
  bool is_current(int64_t index, const CacheTier::Entry& entry);
  void remember_stamp(int64_t index, uint64_t stamp);

  StampOf stamp_of_;
  std::deque<MemoryFile> memory_files_;
  std::deque<Descriptor> disk_files_;
  std::optional<CacheTier> memory_;
  std::optional<CacheTier> disk_;
  int64_t samples_;
  bool disk_persists_;
  bool is_mutable_;
  /// For each sample, a digest of the stamp that it was last seen to have, or 0. The pages of this
  /// table are touched only as needed.
  std::unique_ptr<uint32_t, void (*)(void*)> seen_;
  std::vector<std::string> problems_;
};

}  // namespace feedline
