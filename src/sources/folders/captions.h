#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sources/folders/folder_tree.h"
#include "sources/sample_files.h"

namespace feedline {

/// The caption files of a folder's samples: a.txt or a.jpg.txt, beside a.jpg.
class Captions {
 public:
  /// `endings` are such as ".txt", in any case. Each error starts with `owner`.
  Captions(std::string owner, const std::vector<std::string>& endings, const std::string& root);

  /// Adds the caption of each of `files`, and removes the files that have none. `others` are the
  /// other files in their folder, whose path is `prefix`. Returns how many of those are captions.
  int64_t match(const std::string& prefix, std::vector<FolderTree::Entry>& files,
                const std::vector<FolderTree::Entry>& others);

  const SampleFiles& files() const { return files_; }
  /// Returns the paths of the files that `match` removed.
  const std::vector<std::string>& uncaptioned() const { return uncaptioned_; }
  /// Returns a caption as UTF-8, without the white space around it. Throws DataError.
  std::string read(int64_t index) const;

 private:
  std::string owner_;
  std::vector<std::string> endings_;
  SampleFiles files_;
  std::vector<std::string> uncaptioned_;
};

}  // namespace feedline
