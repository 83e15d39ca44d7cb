#include "sources/folder_scan.h"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "core/fail.h"
#include "core/file.h"
#include "core/interrupt.h"
#include "sources/text.h"

namespace feedline {
namespace {

bool is_litter(std::string_view name) {
  constexpr std::array<std::string_view, 6> kNames{
      "__MACOSX",  "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information",
      "lost+found"};
  return name.starts_with('.') || std::ranges::find(kNames, name) != kNames.end();
}

struct CloseFolder {
  void operator()(DIR* folder) const { closedir(folder); }
};

// A dangling link counts as a file, so that a missing image is an error and not a silent gap.
int entry_type(DIR* folder, const dirent& entry) {
  if (entry.d_type != DT_LNK && entry.d_type != DT_UNKNOWN) return entry.d_type;
  struct stat status{};
  if (fstatat(dirfd(folder), entry.d_name, &status, 0) != 0) return DT_REG;
  return static_cast<int>(IFTODT(status.st_mode));
}

}  // namespace

FolderScan::FolderScan(std::string owner, const std::string& root,
                       std::span<const std::string_view> extensions)
    : owner_(std::move(owner)), root_(absolute_path(owner_, root)), extensions_(extensions) {
  if (!root_.ends_with('/')) root_ += '/';
}

std::vector<std::string> FolderScan::top_folders() {
  Listing listing = list("");
  above_ = {listing.identity};
  loose_files_ = std::ssize(listing.files);
  ignored_ += loose_files_;
  std::ranges::sort(listing.folders);
  return std::move(listing.folders);
}

void FolderScan::collect(const std::string& folder, PathTable& paths) {
  FilesByFolder found;
  std::vector<Identity> ancestors = above_;
  walk(folder, ancestors, found);
  for (auto& [path, files] : found) {
    std::ranges::sort(files);
    const std::string prefix = path.empty() ? "" : path + '/';
    for (const std::string& file : files) paths.add(prefix, file);
  }
}

FolderScan::Listing FolderScan::list(const std::string& folder) {
  const std::string path = root_ + folder;
  const auto refuse = [&] {
    fail<ConfigError>("{}: cannot read the folder {}: {}", owner_, path, system_message());
  };
  const std::unique_ptr<DIR, CloseFolder> stream(opendir(path.c_str()));
  struct stat status{};
  if (!stream || fstat(dirfd(stream.get()), &status) != 0) refuse();

  Listing listing{{status.st_dev, status.st_ino}, {}, {}};
  while (true) {
    check_interrupt();
    errno = 0;
    const dirent* entry = readdir(stream.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    const int type = is_litter(name) ? DT_UNKNOWN : entry_type(stream.get(), *entry);
    if (type == DT_DIR) {
      listing.folders.emplace_back(name);
    } else if (type == DT_REG && wanted(name)) {
      listing.files.emplace_back(name);
    } else {
      ++ignored_;
    }
  }
  if (errno != 0) refuse();
  return listing;
}

void FolderScan::walk(const std::string& folder, std::vector<Identity>& ancestors,
                      FilesByFolder& found) {
  Listing listing = list(folder);
  if (std::ranges::find(ancestors, listing.identity) != ancestors.end()) {
    ++ignored_;  // A link back to a folder that holds it.
    return;
  }
  found[folder] = std::move(listing.files);
  const std::string prefix = folder.empty() ? "" : folder + '/';
  ancestors.push_back(listing.identity);
  for (const std::string& child : listing.folders) walk(prefix + child, ancestors, found);
  ancestors.pop_back();
}

bool FolderScan::wanted(std::string_view name) {
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return false;
  const std::string extension = lower_case(name.substr(dot + 1));
  if (std::ranges::find(extensions_, extension) != extensions_.end()) return true;
  ++other_extensions_[extension];
  return false;
}

}  // namespace feedline
