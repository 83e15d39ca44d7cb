#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "store/cache_tier.h"
#include "store/memory_file.h"

namespace feedline {

/// A store in memory, and one on disk for what does not fit there. One that cannot be opened is
/// left out, and noted among the problems. Any thread may use it, but not a forked child.
class SampleCache {
 public:
  struct Key {
    /// Which source and steps. Without it, nothing is shared or outlives this object.
    std::optional<uint64_t> identity;
    /// Of the source's content. Opening one removes the subject's others from the disk.
    uint64_t version = 0;
    /// Whether a sample's stamp is asked for at every use, and not only at the first.
    bool is_mutable = false;
  };
  struct Usage {
    int64_t files = 0;
    int64_t bytes = 0;
  };
  /// Nothing for a sample that must not be kept.
  using StampOf = std::function<std::optional<uint64_t>(int64_t index)>;

  SampleCache(const Key& key, int64_t samples, int64_t memory, int64_t disk, StampOf stamp_of);

  /// Unless the source is mutable, it asks for a sample's stamp only the first time, so that later
  /// epochs leave the storage alone.
  std::optional<Array> find(int64_t index);
  bool has_room() const;
  /// `stamp` is from before the sample was read.
  void add(int64_t index, uint64_t stamp, const Array& block);

  std::vector<std::string> problems() const;

  // Of all this user's caches on disk.
  static Usage usage();
  static void clear();

 private:
  void open_memory(const std::string& name, int64_t samples, int64_t budget);
  bool is_current(int64_t index, const CacheTier::Entry& entry);
  void trust(int64_t index, uint64_t stamp);

  StampOf stamp_of_;
  std::optional<MemoryFile> memory_file_;
  std::optional<CacheTier> memory_;
  std::optional<CacheTier> disk_;
  int64_t samples_;
  bool disk_lasts_;
  bool is_mutable_;
  /// For each sample, a digest of the stamp that it was last seen to have, or 0. Its pages are
  /// touched only as needed.
  std::unique_ptr<uint32_t, void (*)(void*)> seen_;
  std::vector<std::string> problems_;
};

}  // namespace feedline
