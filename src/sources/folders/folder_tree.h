#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/remote_storage.h"

namespace feedline {

/// The folders below a root, on disk or remote.
class FolderTree {
 public:
  enum class Type : uint8_t { kFile, kFolder, kOther };

  struct Entry {
    std::string name;
    Type type = Type::kFile;
    std::optional<RemoteFile> listed = std::nullopt;
  };

  /// The same for all paths to one folder.
  using Identity = std::pair<uint64_t, uint64_t>;

  struct Folder {
    Identity identity;
    std::vector<Entry> entries;  ///< In any order. Links are followed.
  };

  /// `root` is what `absolute_folder` gives. A remote one is listed here, all at once. `owner`
  /// starts each error.
  static std::shared_ptr<const FolderTree> open(const std::string& owner, const std::string& root);
  virtual ~FolderTree() = default;

  /// `folder` is relative to the root, which is "". Throws ConfigError.
  virtual Folder list(const std::string& folder) const = 0;
};

}  // namespace feedline
