#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "feedline/array.h"
#include "io/descriptor.h"
#include "io/remote_storage.h"

// Reading files. Each path here may also be a URL, provided that it came from `absolute_path`.

namespace feedline {

/// The largest file that is read as one sample.
inline constexpr int64_t kMaxFileBytes = int64_t{1} << 31;
/// How many threads wait for remote storage at once, while a source is opened or surveyed.
inline constexpr int64_t kRequestsInFlight = 32;

/// A path and, for a remote file, what a listing has said about it. That saves a request.
struct FoundFile {
  std::string path;
  std::optional<RemoteFile> listed = std::nullopt;
};

/// A local file's metadata.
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

  /// Returns whether the file is behind a URL.
  bool is_remote() const { return !url.empty(); }
  /// Reads exactly `count` bytes, in one request. Any number of threads may call it.
  void read_at(int64_t offset, void* out, int64_t count) const;
  /// Returns the `file_stamp` that the file had when it was opened.
  std::optional<uint64_t> stamp() const;
  /// Returns what is needed to open a remote file again without a request, or nothing for a local
  /// one.
  std::optional<RemoteFile> listed() const;
  /// Returns a local file's present metadata.
  FileStatus current_status() const;

  Descriptor descriptor;  ///< Set for a local file.
  std::string url;        ///< Set for a remote file.
  /// The whole content of a remote file that is stored with Content-Encoding: gzip, and so cannot
  /// be read by ranges.
  std::optional<Array> decoded;
  int64_t size = 0;
  int64_t modified = 0;  ///< The mtime in nanoseconds, or a remote file's version.
  FileStatus status;     ///< A local file's metadata when it was opened.
};

/// Tells whether a local file still has the content that it had. Any number of threads may use it.
///
/// A different size or mtime proves a change. The ctime alone changes with chmod, ln and the like,
/// but also when a program writes and then sets the mtime back. In that case the content decides.
class ChangeCheck {
 public:
  explicit ChangeCheck(const FileStatus& original)
      : original_(original), harmless_ctime_(original.changed) {}

  const FileStatus& original() const { return original_; }
  /// Returns whether the file has changed. A write updates the times first, so a check after a read
  /// covers that read.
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

/// Returns `path` as an absolute path, or a URL without its credentials. If it is neither, this
/// throws a ConfigError whose message starts with `owner`.
std::string absolute_path(std::string_view owner, const std::string& path);
/// Like `absolute_path`, for a folder. The result ends with a slash.
std::string absolute_folder(std::string_view owner, const std::string& path);
/// Returns the `absolute_folder` that holds the file `path`. A URL's credentials then apply to that
/// whole folder.
std::string folder_around(std::string_view owner, const std::string& path);
/// Joins `path` to `folder`, which ends with a slash. An absolute path or a URL is returned as it
/// is.
std::string join_path(const std::string& folder, std::string_view path);

/// Returns where a URL's query starts, or the URL's length if it has none. Outside HTTP, "?" is
/// part of a name or a pattern.
size_t query_start(std::string_view url);
/// Returns the position of the slash after a URL's host or bucket, or else its `query_start`.
size_t path_start(std::string_view url);

bool is_file(const std::string& path);

/// Returns a hash that changes with a remote file's version, or when a local file is written or
/// replaced, even if its size and mtime stay the same. It also changes when a local file is moved
/// or copied. A missing file gives a constant, and a server that reports no version gives nothing.
std::optional<uint64_t> file_stamp(const FoundFile& file);

/// Reads a whole file, or only its first `at_most` bytes, in one request. Throws DataError with the
/// cause.
Array read_file(const std::string& path, int64_t at_most = INT64_MAX);
Array read_file(const InputFile& file, int64_t at_most = INT64_MAX);

/// Returns the system's message for the current `errno`.
std::string system_message();

}  // namespace feedline
