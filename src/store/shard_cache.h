#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "io/file.h"
#include "store/shard_table.h"

namespace feedline {

/// A hash of a file's size and its first and last bytes. A compressed one ends with a checksum.
uint64_t hash_of_ends(const InputFile& file);

/// How to tell from its start whether a file is of the kind that a source reads.
struct ShardSignature {
  /// Whether a file that starts with these 512 bytes is of this kind, as it stands.
  bool (*recognizes)(std::string_view head);
  const char* refusal;  ///< What to say of one that is not.
};

/// What is kept of one shard between runs: its tables and, if it is compressed, an unpacked copy.
/// Each shard has a folder, named for its path. Its files are named for the shard's version.
class ShardCache {
 public:
  /// `root` is the cache folder, or empty for none.
  ShardCache(const std::string& root, const std::string& path, const InputFile& shard);

  /// For a compressed shard. Its copy then stays in use through a chmod or a touch.
  void name_by_content(const InputFile& shard);
  /// Whether this local shard has the content that `name_by_content` found.
  bool is_copy_of(const InputFile& shard) const;

  /// Opens the unpacked copy, which only one of all threads and processes makes. It gets its name
  /// once it is whole, so a kill leaves nothing that could be taken for it. One that has changed
  /// since is made anew.
  InputFile open_copy(const InputFile& shard, const ShardSignature& signature) const;
  /// The copy, if it is there and as it was made.
  std::optional<InputFile> intact_copy() const;
  std::string copy_path() const;

  // A table is only a short cut, so neither of these throws for an I/O error.
  std::optional<ShardTable> load_table(const std::string& name) const;
  void save_table(const std::string& name, const ShardTable& table) const;
  // The same for any other findings that took many requests.
  std::optional<std::string> load_findings(const std::string& name) const;
  void save_findings(const std::string& name, std::string_view findings) const;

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
  InputFile unpack(const InputFile& shard, const ShardSignature& signature) const;
  void write_unpacked(const InputFile& shard, const ShardSignature& signature,
                      const Descriptor& out) const;
  [[noreturn]] void refuse(const std::string& reason) const;

  std::string root_;
  std::string path_;
  std::string folder_;
  /// Names the files. It leaves out the ctime and the inode, so that a shard that is copied to its
  /// path anew for each job does not leave a table behind each time.
  uint64_t version_;
  /// A table is valid only if it was saved with this.
  uint64_t stamp_;
};

}  // namespace feedline
