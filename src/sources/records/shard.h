#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "core/file.h"
#include "sources/records/byte_reader.h"
#include "sources/records/shard_table.h"

namespace feedline {

/// A kind of file that holds samples one after another.
struct ShardFormat {
  std::string_view owner;  ///< The source's name.
  std::string_view noun;   ///< What messages call a sample.
  std::string table_name;  ///< Differs wherever `scan` does.
  /// Whether a file that starts with these 512 bytes is of this kind, as it stands.
  bool (*recognizes)(std::string_view head);
  /// Throws DataError with the cause and the offset.
  std::function<ShardTable(ByteReader&)> scan;
};

/// One such file. It takes no lock, so any thread may read it, and so may a forked child.
class Shard {
 public:
  /// Unpacks and scans the file, unless the cache has the results. Throws DataError.
  Shard(std::string path, const ShardFormat& format, std::string cache_root);
  Shard(const Shard&) = delete;
  Shard& operator=(const Shard&) = delete;
  ~Shard();

  const std::string& path() const { return path_; }
  const ShardTable& table() const { return table_; }
  bool is_compressed() const { return !copy_path_.empty(); }
  const std::string& copy_path() const { return copy_path_; }
  uint64_t fingerprint(uint64_t seed) const { return table_.fingerprint(seed + excerpts_); }

  /// A descriptor of the unpacked bytes. The first shards to ask keep theirs, up to a share of the
  /// process's limit. For the rest, `own` receives a new one each time: under a shuffle, no other
  /// choice of which to keep would save more.
  int descriptor(Descriptor& own) const;

 private:
  ShardTable scan(const InputFile& file, const ShardFormat& format) const;
  InputFile reopen() const;

  std::string path_;
  std::string cache_root_;
  std::string copy_path_;
  ShardTable table_;
  // Of the unpacked bytes.
  int64_t size_ = 0;
  int64_t modified_ = 0;
  uint64_t ends_ = 0;
  uint64_t excerpts_ = 0;
  mutable Descriptor kept_;
  mutable std::atomic<int> kept_number_ = -1;
};

}  // namespace feedline
