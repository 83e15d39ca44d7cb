#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <string>
#include <vector>

#include "core/threads/process.h"
#include "io/file.h"

// Decides which unpacked copies stay in the shard cache. Removing one is always safe, since whoever
// needs it unpacks it again, so a race here costs only time.

namespace feedline {

/// Returns the folder that has a subfolder for each shard. `root` is the cache folder.
std::string shards_folder(const std::string& root);
/// Returns the subfolder of the shard at `path`.
std::string folder_of_shard(const std::string& root, const std::string& path);
/// Creates a subfolder of `shards_folder`, and returns whether it exists. Only the user may enter
/// it, since a dataset may be private.
bool make_shard_folder(const std::string& root, const std::string& folder);
/// Returns a file's content, or "" if it cannot be read.
std::string content_of(const std::string& path);

// A shard's files are named after its version, and have these endings.
inline constexpr const char* kCopyEnding = ".unpacked";
inline constexpr const char* kPartialEnding = ".partial";
inline constexpr const char* kStampEnding = ".stamp";
inline constexpr const char* kTableEnding = ".table";

/// The content of a `kStampEnding` file, which describes the copy beside it. That file's
/// modification time records the copy's last use.
struct CopyStamp {
  uint64_t copy = 0;  ///< The copy's `file_stamp` when it was made.
  int64_t shard_size = 0;
  std::string machine;
  std::string shard_path;

  static CopyStamp read(const std::string& path);
  std::string text() const;
  static std::string this_machine();
};

/// Removes copies that no open source holds: those whose shard is gone, those that are far larger
/// than their shard, and then the least recently used, until the cache is within `budget`.
void trim_copies(const std::string& root, int64_t budget);

/// Protects the copies of one source's shards from `trim_copies`, in all processes.
class CopyLease {
 public:
  CopyLease(std::string root, const std::vector<FoundFile>& shards);
  CopyLease(const CopyLease&) = delete;
  CopyLease& operator=(const CopyLease&) = delete;
  /// Removes those of the copies that are not worth keeping, unless another source holds them.
  ~CopyLease();

  const std::string& root() const { return root_; }
  /// Takes the lease. Call it before a copy is opened. A source of uncompressed shards never does.
  void take();
  void note_new_copy() { has_grown_ = true; }
  /// Trims the cache, if the lease was taken. FEEDLINE_SHARD_BUDGET applies only after a new copy
  /// was made. Otherwise, in each run, a validation set would evict a large training set that is
  /// opened next.
  void trim() const;

 private:
  std::string root_;
  std::vector<std::string> shards_;
  std::once_flag once_;
  std::atomic<bool> has_grown_ = false;
  std::string path_;
  Descriptor file_;
  ForkDetector process_;
};

}  // namespace feedline
