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

void FolderScan::collect(const std::string& folder, SampleFiles& files, Captions* captions) {
  FilesByFolder found;
  std::vector<Identity> ancestors = above_;
  walk(folder, ancestors, found, captions != nullptr);
  for (auto& [path, listing] : found) {
    std::vector<FolderTree::Entry>& entries = listing.files;
    std::ranges::sort(entries, {}, &FolderTree::Entry::name);
    const std::string prefix = path.empty() ? "" : path + '/';
    if (captions != nullptr) {
      const int64_t before = std::ssize(entries);
      ignored_ -= captions->match(prefix, entries, listing.other_files);
      ignored_ += before - std::ssize(entries);
    }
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
      const bool is_metadata = entry.name == "metadata.jsonl" || entry.name == "metadata.csv";
      if (type == kFile && is_metadata && metadata_file_.empty()) {
        metadata_file_ = (folder.empty() ? "" : folder + '/') + entry.name;
      }
      if (type == kFile) listing.other_files.push_back(std::move(entry));
      ++ignored_;
    }
  }
  return listing;
}

void FolderScan::walk(const std::string& folder, std::vector<Identity>& ancestors,
                      FilesByFolder& found, bool keeps_others) {
  Listing listing = list(folder);
  if (std::ranges::find(ancestors, listing.identity) != ancestors.end()) {
    ++ignored_;  // A link back to a folder that holds it.
    return;
  }
  const std::string prefix = folder.empty() ? "" : folder + '/';
  count_others(prefix, listing);
  found[folder].files = std::move(listing.files);
  if (keeps_others) found[folder].other_files = std::move(listing.other_files);
  ancestors.push_back(listing.identity);
  for (const std::string& child : listing.folders)
    walk(prefix + child, ancestors, found, keeps_others);
  ancestors.pop_back();
}

void FolderScan::count_others(const std::string& prefix, const Listing& listing) {
  if (listing.other_files.empty()) return;
  const auto stem_of = [](std::string_view name) { return name.substr(0, name.rfind('.')); };
  std::unordered_set<std::string_view> stems;
  for (const FolderTree::Entry& file : listing.files) stems.insert(stem_of(file.name));
  for (const FolderTree::Entry& other : listing.other_files) {
    const std::string& name = other.name;
    if (stems.contains(stem_of(name)) || stems.contains(name)) continue;
    Others& others = other_extensions_[extension_of(name)];
    if (others.count++ == 0) others.example = prefix + name;
  }
}

}  // namespace feedline
