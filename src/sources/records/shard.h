#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/byte_reader.h"
#include "io/file.h"
#include "store/shard_cache.h"
#include "store/shard_table.h"
#include "store/unpacked_copies.h"

namespace feedline {

/// A kind of file that holds samples one after another.
struct ShardFormat {
  std::string_view owner;  ///< The source's name.
  std::string_view noun;   ///< What messages call a sample.
  std::string table_name;  ///< Differs wherever `scan` does.
  ShardSignature signature;
  /// Throws DataError with the cause and the offset.
  std::function<ShardTable(ByteReader&)> scan;
};

/// One such file. It takes no lock, so any thread may read it, and so may a forked child.
class Shard {
 public:
  /// Unpacks and scans the file, unless the cache has the results. Throws DataError.
  Shard(const FoundFile& found, const ShardFormat& format, CopyLease& lease);
  /// Of a plain file whose table is known. It has no fingerprint of its content, and is not
  /// watched for changes, so the caller must check what it reads.
  Shard(const FoundFile& found, ShardTable table);
  Shard(const Shard&) = delete;
  Shard& operator=(const Shard&) = delete;
  ~Shard();

  const std::string& path() const { return path_; }
  const ShardTable& table() const { return table_; }
  bool is_compressed() const { return !copy_path_.empty(); }
  const std::string& copy_path() const { return copy_path_; }
  uint64_t fingerprint(uint64_t seed) const { return table_.fingerprint(seed + excerpts_); }
  /// Of the path, and of the file as it was opened.
  std::optional<uint64_t> stamp() const { return stamp_; }
  /// Whether reading it takes requests. An unpacked copy takes none.
  bool is_remote() const { return is_url(path_) && !is_compressed(); }
  /// Only of a shard that was scanned.
  const ShardCache& cache() const { return *cache_; }

  // These three throw DataError if the shard has changed since it was opened. An unpacked copy that
  // has changed is made anew.

  /// Calls `reader` with the file of the unpacked bytes, and again if that had to be made anew.
  void read_with(const std::function<void(const InputFile&)>& reader) const;
  Array read(int64_t begin, int64_t end) const;
  Array read_sample(int64_t number) const;

 private:
  /// A descriptor that all threads use. A damaged copy's stays open, as a thread may be reading it.
  struct Kept {
    InputFile file;
    std::unique_ptr<Kept> replaced = nullptr;
  };

  std::string findings() const;
  bool recall(const std::string& name);
  ShardTable scan(FileReader& reader) const;
  void settle(InputFile file);
  /// The first local shards to ask keep their descriptor, up to a share of the process's limit. For
  /// the rest, `own` receives a new one each time: under a shuffle, no other choice of which to
  /// keep would save more.
  const InputFile& open(std::optional<InputFile>& own) const;
  InputFile open_copy() const;
  bool has_changed(const InputFile& original) const;
  bool has_same_content(const InputFile& original) const;
  bool is_intact(const InputFile& file) const;

  std::string path_;
  std::unique_ptr<ShardCache> cache_;
  ShardSignature signature_{};
  std::function<ShardTable(ByteReader&)> scan_;
  std::string copy_path_;
  ShardTable table_;
  std::optional<uint64_t> stamp_;
  uint64_t excerpts_ = 0;
  // Of the file at `path_`, as it was opened.
  std::optional<RemoteFile> listed_;
  std::unique_ptr<ChangeCheck> changes_;
  uint64_t ends_ = 0;
  FileStatus copy_status_;
  mutable std::atomic<Kept*> kept_ = nullptr;  ///< Owned.
};

}  // namespace feedline
