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

  /// Identifies a folder, whichever path leads to it.
  using Identity = std::pair<uint64_t, uint64_t>;

  struct Folder {
    Identity identity;
    std::vector<Entry> entries;  ///< In any order. Links are followed.
  };

  /// Opens `root`, which comes from `absolute_folder`. A remote root is listed here, all at once.
  /// Each error starts with `owner`.
  static std::shared_ptr<const FolderTree> open(const std::string& owner, const std::string& root);
  virtual ~FolderTree() = default;

  /// Lists `folder`, which is relative to the root. "" is the root itself. Throws ConfigError.
  virtual Folder list(const std::string& folder) const = 0;
};

}  // namespace feedline
