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
  std::string_view owner;  ///< The source's type, for messages.
  std::string_view noun;   ///< What messages call a sample.
  std::string table_name;  ///< Names the cached table. It must differ if `scan` does.
  ShardSignature signature;
  /// Finds the samples. Throws DataError with the cause and the offset.
  std::function<ShardTable(ByteReader&)> scan;
};

/// One file of a `ShardFormat`. It takes no lock, so any thread may read it, and so may a forked
/// child.
class Shard {
 public:
  /// Unpacks and scans the file, unless the cache has the results. Throws DataError.
  Shard(const FoundFile& found, const ShardFormat& format, CopyLease& lease);
  /// Opens an uncompressed file whose table is known. Such a shard has no fingerprint of its
  /// content, and is not checked for changes, so the caller must verify what it reads.
  Shard(const FoundFile& found, ShardTable table);
  /// Takes an open file whose samples the caller finds, so that `table` and `fingerprint` are of no
  /// use. With an `unpacker`, it reads the copy that this writes, which `variant` names.
  Shard(std::string path, InputFile file, CopyLease& lease, ShardUnpacker unpacker = {},
        const std::string& variant = "");
  Shard(const Shard&) = delete;
  Shard& operator=(const Shard&) = delete;
  ~Shard();

  const std::string& path() const { return path_; }
  const ShardTable& table() const { return table_; }
  bool is_compressed() const { return !copy_path_.empty(); }
  const std::string& copy_path() const { return copy_path_; }
  uint64_t fingerprint(uint64_t seed) const { return table_.fingerprint(seed + excerpts_); }
  /// Returns a hash of the path, and of the file's stamp when it was opened.
  std::optional<uint64_t> stamp() const { return stamp_; }
  /// Returns whether reading takes requests. An unpacked copy takes none.
  bool is_remote() const { return is_url(path_) && !is_compressed(); }
  /// Returns the shard's cache, which only a scanned shard has.
  const ShardCache& cache() const { return *cache_; }

  // These three throw DataError if the shard has changed since it was opened. An unpacked copy that
  // has changed is made again.

  /// Calls `reader` with the uncompressed file, and a second time if the copy had to be made again.
  void read_with(const std::function<void(const InputFile&)>& reader) const;
  Array read(int64_t begin, int64_t end) const;
  Array read_sample(int64_t number) const;

 private:
  /// An open file that all threads use. A damaged copy stays open in `replaced`, since a thread may
  /// still be reading it.
  struct OpenFile {
    InputFile file;
    std::unique_ptr<OpenFile> replaced = nullptr;
  };

  void note_original(const InputFile& file, const CopyLease& lease);
  InputFile first_open_copy(const InputFile& original, CopyLease& lease,
                            const std::string& variant);
  std::string serialize_scan() const;
  bool load_remote_scan(const std::string& name);
  ShardTable scan(FileReader& reader) const;
  void keep_if_remote(InputFile file);
  /// Returns the open file. The first local shards to ask keep their descriptor, up to a fraction
  /// of the process's limit. The others open the file into `own` each time. Under a shuffle, no
  /// other choice of descriptors to keep would save more.
  const InputFile& open(std::optional<InputFile>& own) const;
  InputFile open_copy() const;
  bool has_changed(const InputFile& original) const;
  bool has_same_content(const InputFile& original) const;
  bool is_intact(const InputFile& file) const;

  std::string path_;
  std::unique_ptr<ShardCache> cache_;
  ShardUnpacker unpacker_;
  std::function<ShardTable(ByteReader&)> scan_;
  std::string copy_path_;
  ShardTable table_;
  std::optional<uint64_t> stamp_;
  uint64_t excerpts_ = 0;
  // These describe the file at `path_` as it was opened.
  std::optional<RemoteFile> listed_;
  std::unique_ptr<ChangeCheck> changes_;
  uint64_t ends_ = 0;
  FileStatus copy_status_;
  mutable std::atomic<OpenFile*> kept_ = nullptr;  ///< The shard owns this object.
};

}  // namespace feedline
