#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <string>
#include <vector>

#include "core/threads/process.h"
#include "io/file.h"

// Which unpacked copies stay in the shard cache. Removing one is always safe, since whoever needs
// it unpacks it again, so a race here costs only time.

namespace feedline {

/// The folder that has a subfolder for each shard. `root` is the cache folder.
std::string shards_folder(const std::string& root);
/// The subfolder of the shard at `path`.
std::string folder_of_shard(const std::string& root, const std::string& path);
/// Makes a subfolder of `shards_folder`, which only the user may enter, as a dataset may be
/// private.
bool make_shard_folder(const std::string& root, const std::string& folder);
/// Others may be removing them meanwhile, so an error only ends the list.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);
/// Empty if it cannot be read.
std::string content_of(const std::string& path);

// A shard's files are named for its version, and end in these.
inline constexpr const char* kCopyEnding = ".unpacked";
inline constexpr const char* kPartialEnding = ".partial";
inline constexpr const char* kStampEnding = ".stamp";
inline constexpr const char* kTableEnding = ".table";

/// What the file `kStampEnding` says of the copy beside it. The file's time is that of the last
/// use.
struct CopyStamp {
  uint64_t copy = 0;  ///< Its `file_stamp` when it was made.
  int64_t shard_size = 0;
  std::string machine;
  std::string shard_path;

  static CopyStamp read(const std::string& path);
  std::string text() const;
  static std::string this_machine();
};

/// Removes copies that no open source holds: those whose shard is gone, those that are out of all
/// proportion to it, and then the least recently used, until the cache is within `budget`.
void trim_copies(const std::string& root, int64_t budget);

/// Keeps `trim_copies`, in all processes, from the copies of one source's shards.
class CopyLease {
 public:
  CopyLease(std::string root, const std::vector<FoundFile>& shards);
  CopyLease(const CopyLease&) = delete;
  CopyLease& operator=(const CopyLease&) = delete;
  /// Removes those of the copies that are not worth keeping, unless another source holds them.
  ~CopyLease();

  const std::string& root() const { return root_; }
  /// To be called before a copy is opened. A source of plain shards takes no lease.
  void take();
  void note_new_copy() { has_grown_ = true; }
  /// Trims the cache, if the lease was taken. FEEDLINE_SHARD_BUDGET applies only after a new copy:
  /// otherwise a validation set would push out a large training set that is opened next, in each
  /// run.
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
