#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sources/folders/captions.h"
#include "sources/folders/folder_tree.h"
#include "sources/sample_files.h"

namespace feedline {

/// Finds the files with certain extensions below a root. It follows symbolic links, skips hidden
/// entries and the clutter of operating systems, and sorts by bytes, as torchvision does.
class FolderScan {
 public:
  /// `extensions` are in lower case, without the dot. Each error starts with `owner`.
  FolderScan(const std::string& owner, const std::string& root,
             std::span<const std::string_view> extensions);
  /// Starts a new scan of the root of `other`. A remote root is not listed again.
  FolderScan(const FolderScan& other, std::span<const std::string_view> extensions)
      : root_(other.root_), tree_(other.tree_), extensions_(extensions) {}

  /// Returns the absolute root, which ends with a slash.
  const std::string& root() const { return root_; }

  /// Returns the folders directly in the root, sorted. The files directly in it count as ignored.
  std::vector<std::string> top_folders();
  /// Adds the files in and below `folder`, relative to the root. "" is the root itself. With
  /// `captions`, it adds only the files that have one.
  void collect(const std::string& folder, SampleFiles& files, Captions* captions = nullptr);

  int64_t ignored() const { return ignored_; }
  /// The skipped files that have one extension.
  struct Others {
    int64_t count = 0;
    std::string example;  ///< A path below the root.
  };
  /// Returns the files that `collect` skipped, by extension. It leaves out hidden files, and those
  /// with the same stem as a wanted file in their folder.
  const std::map<std::string, Others>& other_extensions() const { return other_extensions_; }
  /// Returns how many wanted files `top_folders` found in the root itself.
  int64_t loose_files() const { return loose_files_; }
  /// Returns the path below the root of a file like Hugging Face's metadata.jsonl, or "".
  const std::string& metadata_file() const { return metadata_file_; }

 private:
  using Identity = FolderTree::Identity;

  struct Listing {
    Identity identity;
    std::vector<std::string> folders;
    std::vector<FolderTree::Entry> files;
    std::vector<FolderTree::Entry> other_files = {};
  };
  using FilesByFolder = std::map<std::string, Listing>;

  Listing list(const std::string& folder);
  void walk(const std::string& folder, std::vector<Identity>& ancestors, FilesByFolder& found,
            bool keeps_others);
  void count_others(const std::string& prefix, const Listing& listing);

  std::string root_;
  std::shared_ptr<const FolderTree> tree_;
  std::span<const std::string_view> extensions_;
  std::vector<Identity> above_;
  int64_t ignored_ = 0;
  int64_t loose_files_ = 0;
  std::string metadata_file_;
  std::map<std::string, Others> other_extensions_;
};

}  // namespace feedline
