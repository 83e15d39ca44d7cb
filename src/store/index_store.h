#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "store/index_record.h"

namespace feedline {

class IndexFileWriter;

/// A loader's index: entries that speed up decoding, keyed by a hash of each image's content. It
/// looks in the dataset's index files and in the cache folder, and adds to the cache folder. Any
/// thread may use it, but a forked child must not.
class IndexStore {
 public:
  using Key = IndexKey;
  /// The smallest scan, in bytes, whose index is stored. A smaller one is indexed about as fast as
  /// its index could be fetched.
  static constexpr uint32_t kStoredFrom = 2048;

  struct Location {
    std::string folder;  ///< Empty if there is no cache folder.
    int64_t budget = 0;  ///< In bytes. 0 turns the store off.
    /// An index file that the user has named, or "".
    std::string named_file = {};
    /// The folders that may have an index file. Each ends with a slash.
    std::vector<std::string> dataset_folders = {};
    int64_t samples = INT64_MAX;
    /// How long the first lookups may wait for an index file to be copied, in seconds.
    double longest_wait = 2;

    /// Reads FEEDLINE_CACHE_DIR, FEEDLINE_INDEX_BUDGET and FEEDLINE_INDEX_FILE.
    static Location from_environment();
    /// Sets `named_file`, unless `path` is empty. A folder stands for the index file in it.
    void name_file(std::string_view owner, const std::string& path);
  };

  /// Nothing is opened or made until the first lookup. Nothing here throws for an I/O error.
  explicit IndexStore(Location location);
  IndexStore(const IndexStore&) = delete;
  IndexStore& operator=(const IndexStore&) = delete;
  ~IndexStore();

  static Key key_of(std::span<const uint8_t> file);

  /// Looks up `key` and fills `index`, whose size the caller knows. Returns whether it was found.
  bool find(const Key& key, std::span<uint8_t> index);
  /// Stores an index, unless there is no room.
  void add(const Key& key, std::span<const uint8_t> index);

  /// Gives `writer` every entry that is found or added. Call it before the first lookup.
  void record_to(std::shared_ptr<IndexFileWriter> writer) { writer_ = std::move(writer); }
  /// Stops copying index files from slow storage.
  void stop_copying();

  const Location& location() const { return location_; }
  int64_t hits() const { return hits_; }
  int64_t misses() const { return misses_; }
  int64_t added() const { return added_; }
  /// Returns why the last `add` failed or why the named file is of no use, or else "".
  std::string problem() const;
  /// Returns some lines for `explain`.
  std::string describe() const;

 private:
  struct Opened;

  Opened& opened();
  std::string cache_problem() const;

  const Location location_;
  std::shared_ptr<IndexFileWriter> writer_;
  std::once_flag open_once_;
  std::atomic<Opened*> opened_ = nullptr;  ///< Owned by this object.

  std::atomic<int64_t> hits_ = 0;
  std::atomic<int64_t> misses_ = 0;
  std::atomic<int64_t> added_ = 0;
  std::atomic<const char*> problem_ = nullptr;
  std::atomic<int> error_number_ = 0;
  /// The cache's `reopenings` when the problem arose.
  std::atomic<int> problem_at_ = 0;
};

}  // namespace feedline
