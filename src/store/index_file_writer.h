#pragma once

#include <deque>
#include <mutex>
#include <string>

#include "store/index_file.h"

namespace feedline {

/// Throws ConfigError if the path or URL names a file of another kind, so that a mistyped one
/// cannot replace a part of the dataset.
void check_index_destination(const std::string& path);

/// Writes an IndexFile. It gets its name only once it is complete, so readers see the old file or
/// the new one. The writer keeps one block and 16 bytes for each entry in memory.
class IndexFileWriter {
 public:
  /// The path of an empty file that nothing reads until the writer has finished.
  struct InPlace {
    std::string path;
  };

  // These two throw ConfigError if the path cannot be written.
  explicit IndexFileWriter(std::string path, uint32_t block_bytes = IndexFile::kLargestBlock);
  explicit IndexFileWriter(InPlace file);
  IndexFileWriter(const IndexFileWriter&) = delete;
  IndexFileWriter& operator=(const IndexFileWriter&) = delete;
  ~IndexFileWriter();

  /// Adds an entry, unless it is larger than a block. Any thread may call it, and `finish` reports
  /// any failure.
  void add(const IndexKey& key, std::span<const uint8_t> entry);
  /// Adds the entries of `old` whose keys have not been added. Call it after the last `add`.
  void merge(const IndexFile& old);
  /// Completes the file and gives it its name. Returns its number of entries. Throws Error.
  int64_t finish();

 private:
  struct Placed {
    uint64_t hash;
    uint64_t offset;
    auto operator<=>(const Placed&) const = default;
  };

  void flush();
  void write_table();
  void publish();

  const std::string path_;
  const std::string temporary_path_;  ///< Empty if the file is written in place.
  Descriptor file_;
  bool has_name_ = false;

  std::mutex mutex_;
  IndexFile::Header header_;
  std::string buffer_;
  uint64_t flushed_ = sizeof header_;
  std::deque<Placed> placed_;
  std::string failure_;
};

}  // namespace feedline
