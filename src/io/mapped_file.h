#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "io/file.h"

namespace feedline {

/// Notices that a local file changes while it is read. Any number of threads may use it.
class ChangeWatch {
 public:
  explicit ChangeWatch(const InputFile& file);

  const FileStatus& original() const { return changes_.original(); }
  bool has_changed(const InputFile& file) const;
  /// Whether to look at the file after this read. Rows can be so small that a look after each would
  /// cost as much as the reads, so looks are at least some microseconds apart.
  bool is_due() const;
  /// Throws DataError if `has_changed`, and then is due after every read.
  void report(bool has_changed, const std::string& path) const;

 private:
  ChangeCheck changes_;
  uint64_t excerpts_;
  mutable std::atomic<int64_t> due_at_ = 0;
};

/// The file behind a memory map. Touching a mapped page past the end of a file that has shrunk
/// kills the process with SIGBUS, so this reads through the kernel instead, which reports an error.
class MappedFile {
 public:
  /// Null unless the memory from `begin` to `end` is a map of a file that still has a name.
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
  /// The same for many pieces of `count` bytes each, which go to `out` one after another.
  void gather(std::span<const char* const> pieces, char* out, int64_t count) const;
  /// To be called after copying. Throws DataError if the file has changed: in any way under a
  /// read-only map, and in its size under one that may be written to.
  void check() const;
  /// The `file_stamp` of `path`, if this is a read-only map of that file. Writes through another
  /// kind of map need not change the file's times.
  std::optional<uint64_t> stamp_as(const std::string& path) const;

 private:
  bool has_changed() const;

  std::string path_;
  const char* start_ = nullptr;  ///< Of the map.
  int64_t offset_ = 0;           ///< Of `start_` in the file.
  bool is_writable_ = false;
  bool equals_file_ = false;  ///< A private map may hold changes of its own.
  std::optional<uint64_t> stamp_;
  std::optional<InputFile> file_;  ///< Kept only while descriptors are plentiful.
  std::unique_ptr<ChangeWatch> watch_;
  std::string kept_;
  const char* kept_from_ = nullptr;
};

}  // namespace feedline
