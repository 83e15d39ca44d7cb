#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "io/file.h"

namespace feedline {

/// Detects that a local file changes while it is read, at a limited rate. Any number of threads may
/// use it.
class ThrottledChangeCheck {
 public:
  explicit ThrottledChangeCheck(const InputFile& file);

  const FileStatus& original() const { return changes_.original(); }
  bool has_changed(const InputFile& file) const;
  /// Returns whether to check the file after this read. Rows can be so small that a check after
  /// each would cost as much as the reads, so checks are at least some microseconds apart.
  bool should_check() const;
  /// Records the result of a check. If `has_changed`, it throws DataError, and every later read is
  /// checked too.
  void report(bool has_changed, const std::string& path) const;

 private:
  ChangeCheck changes_;
  uint64_t excerpts_;
  mutable std::atomic<int64_t> next_check_at_ = 0;
};

/// The file behind a memory map. Touching a mapped page past the end of a file that has shrunk
/// kills the process with SIGBUS, so this reads through the kernel instead, which reports an error.
class MappedFile {
 public:
  /// Returns the file that is mapped from `begin` to `end`, or null unless that memory is a map of
  /// a file that still has a name.
  static std::unique_ptr<MappedFile> behind(const char* begin, const char* end);

  MappedFile() = default;
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  /// Saves a system call for each later `copy`, by keeping these bytes in memory. It does nothing
  /// unless the map is read-only and small, and the process keeps few others.
  void keep_in_memory(const char* begin, const char* end);
  /// Copies from the map's memory. Throws DataError if the file is too short for that now.
  void copy(const char* from, char* out, int64_t count) const;
  /// Like `copy`, for many pieces of `count` bytes each, which go to `out` one after another.
  void gather(std::span<const char* const> pieces, char* out, int64_t count) const;
  /// Call this after copying. Throws DataError if the file has changed: in any way for a read-only
  /// map, and in its size for a writable one.
  void check() const;
  /// Returns the `file_stamp` of `path` if this is a read-only map of that file. Writes through
  /// another kind of map need not change the file's times.
  std::optional<uint64_t> stamp_as(const std::string& path) const;

 private:
  bool has_changed() const;

  std::string path_;
  const char* start_ = nullptr;  ///< The map's first address.
  int64_t offset_ = 0;           ///< The file offset of `start_`.
  bool is_writable_ = false;
  bool equals_file_ = false;  ///< A private map may hold changes of its own.
  std::optional<uint64_t> stamp_;
  std::optional<InputFile> file_;  ///< Kept open only while descriptors are plentiful.
  std::unique_ptr<ThrottledChangeCheck> change_check_;
  std::string kept_;
  const char* kept_from_ = nullptr;
};

}  // namespace feedline
