#include "sources/folders/folder_scan.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "core/text.h"
#include "store/index_file.h"

namespace feedline {
namespace {

bool is_system_clutter(std::string_view name) {
  constexpr std::array<std::string_view, 6> kNames{
      "__MACOSX",  "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information",
      "lost+found"};
  return name.starts_with('.') || std::ranges::find(kNames, name) != kNames.end();
}

}  // namespace

FolderScan::FolderScan(const std::string& owner, const std::string& root,
                       std::span<const std::string_view> extensions)
    : root_(absolute_folder(owner, root)),
      tree_(FolderTree::open(owner, root_)),
      extensions_(extensions) {}

std::vector<std::string> FolderScan::top_folders() {
  Listing listing = list("");
  above_ = {listing.identity};
  loose_files_ = std::ssize(listing.files);
  ignored_ += loose_files_;
  std::ranges::sort(listing.folders);
  return std::move(listing.folders);
}

void FolderScan::collect(const std::string& folder, SampleFiles& files) {
  FilesByFolder found;
  std::vector<Identity> ancestors = above_;
  walk(folder, ancestors, found);
  for (auto& [path, entries] : found) {
    std::ranges::sort(entries, {}, &FolderTree::Entry::name);
    const std::string prefix = path.empty() ? "" : path + '/';
    for (const FolderTree::Entry& entry : entries) files.add(prefix, entry.name, entry.listed);
  }
}

FolderScan::Listing FolderScan::list(const std::string& folder) {
  FolderTree::Folder found = tree_->list(folder);
  Listing listing{found.identity, {}, {}};
  for (FolderTree::Entry& entry : found.entries) {
    if (entry.name.starts_with(kIndexFileName)) continue;  // It is no part of the dataset.
    using enum FolderTree::Type;
    const FolderTree::Type type = is_system_clutter(entry.name) ? kOther : entry.type;
    if (type == kFolder) {
      listing.folders.push_back(std::move(entry.name));
    } else if (type == kFile && is_one_of(extension_of(entry.name), extensions_)) {
      listing.files.push_back(std::move(entry));
    } else {
      if (type == kFile) listing.other_files.push_back(std::move(entry.name));
      ++ignored_;
    }
  }
  return listing;
}

void FolderScan::walk(const std::string& folder, std::vector<Identity>& ancestors,
                      FilesByFolder& found) {
  Listing listing = list(folder);
  if (std::ranges::find(ancestors, listing.identity) != ancestors.end()) {
    ++ignored_;  // A link back to a folder that holds it.
    return;
  }
  const std::string prefix = folder.empty() ? "" : folder + '/';
  count_others(prefix, listing);
  found[folder] = std::move(listing.files);
  ancestors.push_back(listing.identity);
  for (const std::string& child : listing.folders) walk(prefix + child, ancestors, found);
  ancestors.pop_back();
}

void FolderScan::count_others(const std::string& prefix, const Listing& listing) {
  if (listing.other_files.empty()) return;
  const auto stem_of = [](std::string_view name) { return name.substr(0, name.rfind('.')); };
  std::unordered_set<std::string_view> stems;
  for (const FolderTree::Entry& file : listing.files) stems.insert(stem_of(file.name));
  for (const std::string& name : listing.other_files) {
    if (stems.contains(stem_of(name)) || stems.contains(name)) continue;
    Others& others = other_extensions_[extension_of(name)];
    if (others.count++ == 0) others.example = prefix + name;
  }
}

}  // namespace feedline
