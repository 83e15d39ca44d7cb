#include "sources/folders/folder_tree.h"

#include <dirent.h>
#include <sys/stat.h>

#include <cerrno>
#include <map>

#include "core/fail.h"
#include "core/threads/interrupt.h"
#include "io/file.h"

namespace feedline {
namespace {

struct CloseFolder {
  void operator()(DIR* folder) const { closedir(folder); }
};

class LocalTree final : public FolderTree {
 public:
  LocalTree(std::string owner, std::string root)
      : owner_(std::move(owner)), root_(std::move(root)) {}

  Folder list(const std::string& folder) const override {
    const std::string path = root_ + folder;
    const auto refuse = [&] {
      fail<ConfigError>("{}: cannot read the folder {}: {}", owner_, path, system_message());
    };
    const std::unique_ptr<DIR, CloseFolder> stream(opendir(path.c_str()));
    struct stat status{};
    if (!stream || fstat(dirfd(stream.get()), &status) != 0) refuse();

    Folder found{{status.st_dev, status.st_ino}, {}};
    while (true) {
      check_interrupt();
      errno = 0;
      const dirent* entry = readdir(stream.get());
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      found.entries.push_back({std::string(name), type_of(stream.get(), *entry)});
    }
    if (errno != 0) refuse();
    return found;
  }

 private:
  // A dangling link counts as a file, so that a missing image is an error and not a silent gap.
  static Type type_of(DIR* folder, const dirent& entry) {
    int type = entry.d_type;
    if (type == DT_LNK || type == DT_UNKNOWN) {
      struct stat status{};
      if (fstatat(dirfd(folder), entry.d_name, &status, 0) != 0) return Type::kFile;
      type = static_cast<int>(IFTODT(status.st_mode));
    }
    return type == DT_REG ? Type::kFile : type == DT_DIR ? Type::kFolder : Type::kOther;
  }

  std::string owner_;
  std::string root_;
};

class RemoteTree final : public FolderTree {
 public:
  RemoteTree(const std::string& owner, const std::string& root) {
    folders_[""];
    remote_storage().list(root, true,
                          [&](std::string_view path, const RemoteFile& file) { add(path, file); });
    if (folders_[""].entries.empty()) {
      fail<ConfigError>("{}: cannot read the folder {}: there are no files below it", owner, root);
    }
  }

  Folder list(const std::string& folder) const override { return folders_.at(folder); }

 private:
  void add(std::string_view path, const RemoteFile& file) {
    Folder* folder = &folders_[""];
    size_t start = 0;
    for (size_t slash = 0; (slash = path.find('/', start)) != path.npos; start = slash + 1) {
      if (slash == start) {  // No folder on a disk has an empty name.
        folder->entries.push_back({"", Type::kOther});
        return;
      }
      auto child = folders_.find(path.substr(0, slash));
      if (child == folders_.end()) {
        folder->entries.push_back({std::string(path.substr(start, slash - start)), Type::kFolder});
        child = folders_.emplace(path.substr(0, slash), Folder{{0, folders_.size()}, {}}).first;
      }
      folder = &child->second;
    }
    // Some tools mark a folder with an empty file whose name ends with a slash.
    if (start == path.size()) return;
    folder->entries.push_back({std::string(path.substr(start)), Type::kFile, file});
  }

  std::map<std::string, Folder, std::less<>> folders_;
};

}  // namespace

std::shared_ptr<const FolderTree> FolderTree::open(const std::string& owner,
                                                   const std::string& root) {
  if (is_url(root)) return std::make_shared<RemoteTree>(owner, root);
  return std::make_shared<LocalTree>(owner, root);
}

}  // namespace feedline
