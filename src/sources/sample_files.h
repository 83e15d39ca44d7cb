#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/file.h"
#include "sources/string_table.h"

namespace feedline {

/// Returns where to read `path`, which the file `table` lists. Relative paths start at `root`.
std::string listed_path(const std::string& path, const std::string& root, const std::string& table);
/// Returns whether `path`, as the file `table` lists it, names a file. Relative paths start at
/// `root`.
bool is_listed_file(const std::string& path, const std::string& root, const std::string& table);

/// The files of a source that has one for each sample, on disk or remote.
class SampleFiles {
 public:
  /// Makes an empty list for `add` to fill. `root` comes from `absolute_folder`.
  explicit SampleFiles(std::string root = "") : root_(std::move(root)) {}
  /// Takes the paths that the file `table` lists. Each is below `root`, absolute, or a URL, which
  /// loses its credentials. Only the hosts of `root` and `table` get the credentials of the
  /// settings.
  SampleFiles(std::string root, StringTable paths, const std::string& table = "");

  /// Adds a file. Either all files must have `listed`, or none.
  void add(std::string_view folder, std::string_view name, const std::optional<RemoteFile>& listed);
  void shrink();

  const std::string& root() const { return root_; }
  /// Returns the paths as they were given.
  const StringTable& names() const { return names_; }
  int64_t size() const { return names_.size(); }

  std::string path(int64_t index) const { return join_path(root_, names_[index]); }
  FoundFile operator[](int64_t index) const;
  /// Hashes the path, the `file_stamp` and `rest`, which stands for the rest of the sample. A
  /// remote file that was in no listing costs one request, the first time.
  std::optional<uint64_t> stamp(int64_t index, uint64_t rest) const;
  /// Returns whether any of a few probed files exists. If none does, the root is wrong, and not
  /// just a sample.
  bool seem_present() const;

 private:
  std::string root_;
  StringTable names_;
  std::vector<RemoteFile> listed_;
  /// 0 until fetched. Empty if all files are local.
  mutable std::vector<std::atomic<uint64_t>> remote_stamps_;
};

}  // namespace feedline
