#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "feedline/array.h"
#include "io/descriptor.h"
#include "io/remote_storage.h"

// Files to read. Each path here may be a URL, if it has been through `absolute_path`.

namespace feedline {

/// No larger file is read as one sample.
inline constexpr int64_t kMaxFileBytes = int64_t{1} << 31;
/// How many threads wait for remote storage at once, while a source is opened or surveyed.
inline constexpr int64_t kRequestsInFlight = 32;

/// A path, with what a listing has told of a remote file, which saves a request.
struct FoundFile {
  std::string path;
  std::optional<RemoteFile> listed = std::nullopt;
};

/// What the system tells of a local file, apart from its content.
struct FileStatus {
  int64_t size = 0;
  int64_t modified = 0;  ///< The mtime, in nanoseconds.
  int64_t changed = 0;   ///< The ctime, which no program can set back.
  uint64_t inode = 0;

  bool operator==(const FileStatus&) const = default;
};

/// A regular file, open for reading. Its functions throw DataError with the cause.
struct InputFile {
  explicit InputFile(const std::string& path, std::optional<RemoteFile> listed = std::nullopt);
  explicit InputFile(const FoundFile& file) : InputFile(file.path, file.listed) {}

  bool is_remote() const { return !url.empty(); }
  /// Reads exactly `count` bytes, in one request. Any number of threads may call it.
  void read_at(int64_t offset, void* out, int64_t count) const;
  /// As `file_stamp`, of the file as it was opened.
  std::optional<uint64_t> stamp() const;
  /// For opening it again without a request.
  std::optional<RemoteFile> listed() const;
  /// Of a local file, as it is now.
  FileStatus current_status() const;

  Descriptor descriptor;  ///< Of a local file.
  std::string url;        ///< Of a remote one.
  /// All of a remote file that is stored with Content-Encoding: gzip, and so has no ranges.
  std::optional<Array> decoded;
  int64_t size = 0;
  int64_t modified = 0;  ///< In nanoseconds. For a remote file, its version.
  FileStatus status;     ///< Of a local file, as it was opened.
};

/// Tells whether a local file still has the content that it had. Any number of threads may use it.
///
/// Another size or mtime shows a change. The ctime alone moves with chmod, ln and the like, but
/// also when a program writes and then sets the mtime back, so then the content decides.
class ChangeCheck {
 public:
  explicit ChangeCheck(const FileStatus& original)
      : original_(original), harmless_ctime_(original.changed) {}

  const FileStatus& original() const { return original_; }
  /// A write sets the times first, so a call after a read speaks for that read.
  template <typename SameContent>
  bool has_changed(const InputFile& file, SameContent has_same_content) const {
    const FileStatus now = file.current_status();
    if (now.size != original_.size || now.modified != original_.modified) return true;
    if (now.changed == harmless_ctime_) return false;
    if (now.changed != harmful_ctime_ && has_same_content()) {
      harmless_ctime_ = now.changed;
      return false;
    }
    harmful_ctime_ = now.changed;
    return true;
  }

 private:
  FileStatus original_;
  mutable std::atomic<int64_t> harmless_ctime_;
  mutable std::atomic<int64_t> harmful_ctime_ = -1;
};

/// Reads exactly `count` bytes. Any number of threads may share the descriptor.
void read_at(int descriptor, int64_t offset, void* out, int64_t count);

/// `path` from the root, or a URL without its credentials. Throws ConfigError, which `owner`
/// starts, if it can be neither.
std::string absolute_path(std::string_view owner, const std::string& path);
/// The same for a folder. It ends with a slash.
std::string absolute_folder(std::string_view owner, const std::string& path);
/// The same for the folder that holds the file `path`. A URL's credentials serve for all of it.
std::string folder_around(std::string_view owner, const std::string& path);
/// `path` below `folder`, which ends with a slash, unless `path` is absolute.
std::string join_path(const std::string& folder, std::string_view path);

/// Where the query of a URL starts, or its size. Outside HTTP, "?" is part of a name or a pattern.
size_t query_start(std::string_view url);
/// The slash after a URL's host or bucket, or else its `query_start`.
size_t path_start(std::string_view url);

bool is_file(const std::string& path);

/// Changes with a remote file's version, or when a local file is written or replaced, even if its
/// size and mtime stay. It also changes when a local file is moved or copied. It is a constant if
/// the file is missing, and nothing if a server tells no version.
std::optional<uint64_t> file_stamp(const FoundFile& file);

/// A file's bytes, or only the first `at_most`, in one request. Throws DataError with the cause.
Array read_file(const std::string& path, int64_t at_most = INT64_MAX);
Array read_file(const InputFile& file, int64_t at_most = INT64_MAX);

/// What the system says about the current `errno`.
std::string system_message();

}  // namespace feedline
