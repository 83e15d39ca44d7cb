#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "io/file.h"
#include "store/shard_table.h"

namespace feedline {

/// Hashes a file's size and its first and last bytes. A compressed file ends with a checksum.
uint64_t hash_of_ends(const InputFile& file);

/// How to tell from its start whether a file is of the kind that a source reads.
struct ShardSignature {
  /// Returns whether a file that starts with these 512 bytes is of this kind, without unpacking.
  bool (*recognizes)(std::string_view head);
  const char* refusal;  ///< The error message for a file that is not.
};

/// Gives the content of a shard's unpacked copy to `write`, piece by piece.
using ShardUnpacker =
    std::function<void(const InputFile& shard, const std::function<void(std::string_view)>& write)>;

/// Returns an unpacker that decompresses the whole file.
ShardUnpacker decompressing(const ShardSignature& signature);

/// What is cached of one shard between runs: its tables and, if it is compressed, an unpacked copy.
/// Each shard has a folder that is named after its path, with files that are named after its
/// version.
class ShardCache {
 public:
  /// `root` is the cache folder, or empty for none.
  ShardCache(const std::string& root, const std::string& path, const InputFile& shard);

  /// Names a compressed shard's files after its content, so that its copy stays valid after a chmod
  /// or a touch. `variant` tells apart copies that hold different parts of one shard.
  void name_by_content(const InputFile& shard, std::string variant = "");
  /// Returns whether this local shard still has the content that `name_by_content` hashed.
  bool is_copy_of(const InputFile& shard) const;

  /// Opens the unpacked copy, and first makes it if it is missing or has changed. Only one of all
  /// threads and processes unpacks. The copy gets its name once it is complete, so a killed process
  /// leaves nothing that could be mistaken for it.
  InputFile open_copy(const InputFile& shard, const ShardUnpacker& unpacker) const;
  /// Opens the unpacked copy if it exists and is unchanged.
  std::optional<InputFile> intact_copy() const;
  std::string copy_path() const;

  // A saved table only saves time, so neither of these throws for an I/O error.
  std::optional<ShardTable> load_table(const std::string& name) const;
  void save_table(const std::string& name, const ShardTable& table) const;
  // These do the same for any other result that took many requests to find.
  std::optional<std::string> load_result(const std::string& name) const;
  void save_result(const std::string& name, std::string_view result) const;

  struct Usage {
    int64_t copies = 0;
    int64_t copy_bytes = 0;
    int64_t tables = 0;
    int64_t table_bytes = 0;
  };
  static Usage usage(const std::string& root);
  /// A running loader unpacks again what it needs.
  static void clear(const std::string& root);

 private:
  std::string file_path(std::string_view ending) const;
  void save(const std::string& name, std::string_view bytes) const;
  void remove_leftovers() const;
  InputFile unpack(const InputFile& shard, const ShardUnpacker& unpacker) const;
  void write_unpacked(const InputFile& shard, const ShardUnpacker& unpacker,
                      const Descriptor& out) const;
  [[noreturn]] void refuse(const std::string& reason) const;

  std::string root_;
  std::string path_;
  std::string folder_;
  std::string variant_;
  /// The version that names the files. It leaves out the ctime and the inode, so that a shard that
  /// each job copies to its path again does not leave a table behind each time.
  uint64_t version_;
  /// A saved table is valid only if it was saved with this stamp.
  uint64_t stamp_;
};

}  // namespace feedline
