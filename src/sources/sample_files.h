#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/file.h"
#include "sources/string_table.h"

namespace feedline {

/// Whether `path`, as the file `table` lists it, names a file. Relative paths start at `root`.
bool is_listed_file(const std::string& path, const std::string& root, const std::string& table);

/// The files of a source that has one for each sample, on disk or remote.
class SampleFiles {
 public:
  /// To be filled by `add`. `root` is what `absolute_folder` gives.
  explicit SampleFiles(std::string root = "") : root_(std::move(root)) {}
  /// Of paths as the file `table` lists them: below `root`, absolute, or URLs, which lose their
  /// credentials. Only the hosts of `root` and `table` get the credentials of the settings.
  SampleFiles(std::string root, StringTable paths, const std::string& table = "");

  /// Either all files are `listed`, or none.
  void add(std::string_view folder, std::string_view name, const std::optional<RemoteFile>& listed);
  void shrink();

  const std::string& root() const { return root_; }
  /// As they were given.
  const StringTable& names() const { return names_; }
  int64_t size() const { return names_.size(); }

  std::string path(int64_t index) const { return join_path(root_, names_[index]); }
  FoundFile operator[](int64_t index) const;
  /// A hash of the path, the `file_stamp` and `rest`, which stands for the rest of the sample. It
  /// asks once for a remote file that no listing has told of.
  std::optional<uint64_t> stamp(int64_t index, uint64_t rest) const;
  /// Whether any of a few is there. If none is, the root is wrong, and not just a sample.
  bool seem_present() const;

 private:
  std::string root_;
  StringTable names_;
  std::vector<RemoteFile> listed_;
  mutable std::vector<std::atomic<uint64_t>> asked_;  ///< 0 until then. Empty if none is remote.
};

}  // namespace feedline
