#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/descriptor.h"
#include "prepare/manifest.h"

namespace feedline {

/// A file that gets its name only once it is complete and synced. The methods throw Error.
class PartialFile {
 public:
  explicit PartialFile(std::string path);
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;
  ~PartialFile();

  void append(std::string_view bytes);
  void commit();

 private:
  std::string path_;
  std::string partial_path_;
  Descriptor file_;
};

/// The folder of a prepared set. The set is finished if and only if it has a manifest. Until then,
/// a manifest without the shards' checksums is stored under another name.
class SetFolder {
 public:
  /// The folder need not exist. `owner` starts error messages. At a URL, only manifests can be
  /// read.
  SetFolder(std::string_view owner, const std::string& path);
  SetFolder(const SetFolder&) = delete;
  SetFolder& operator=(const SetFolder&) = delete;
  ~SetFolder();

  const std::string& path() const { return path_; }

  // These two return that manifest if it exists, and throw ConfigError if it cannot be read.
  std::optional<Manifest> finished() const;
  std::optional<Manifest> unfinished() const;

  /// Throws ConfigError if the folder has files but has never held a set. With `may_coexist`, it
  /// throws only if one of them has a name that a set needs. A manifest that is not a set's is
  /// always refused.
  void refuse_foreign(bool may_coexist) const;
  /// Makes the folder, and waits until no other process is at work in it. It then removes what a
  /// killed one left. The functions that change the set need this.
  void lock();

  bool is_writable() const;
  bool has_shards() const;
  /// Returns the disk's free bytes. With `if_cleared`, it adds the bytes that the set takes.
  int64_t room(bool if_cleared) const;

  /// Removes the set, and no other file.
  void clear() const;
  /// Marks the set as unfinished.
  void begin(const Manifest& plan) const;
  void remove_shard(int64_t shard) const;
  void finish(const Manifest& manifest) const;

 private:
  std::string path_of(std::string_view name) const;
  std::vector<std::string> names() const;
  std::optional<Manifest> read(std::string_view name) const;
  bool has_own(std::string_view name) const;
  void write(std::string_view name, const Manifest& manifest) const;
  void remove(std::string_view name) const;
  void sync() const;

  std::string_view owner_;
  std::string path_;
  Descriptor lock_;
};

}  // namespace feedline
