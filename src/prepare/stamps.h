#pragma once

#include <string>
#include <vector>

#include "feedline/source.h"

namespace feedline {

/// Detects that a sample is unchanged without reading it.
class Stamps {
 public:
  /// `source` must outlive it.
  explicit Stamps(const Source& source);

  /// Returns a hash of the source's spec, and of the sizes and times of the files that it and the
  /// sample name. The source's own stamp stands in for remote files and unnamed ones. For a Python
  /// dataset, its own stamp. 0 if the sample must be read to tell.
  uint64_t of(int64_t index) const;
  /// Returns the version of each Python dataset in the source, or "" where it has none.
  const std::vector<std::string>& versions() const { return versions_; }
  /// Whether `path` lies in a folder whose every subfolder the source takes for a class.
  bool lists(const std::string& path) const;
  /// Whether the source has parsed a table when it was opened. The file may have changed since, so
  /// a stamp holds for a sample only if a source that is opened later agrees.
  bool has_table() const { return has_table_; }

 private:
  void add_files(const Value& spec);

  const Source& source_;
  uint64_t shared_ = 0;
  bool has_table_ = false;
  bool has_url_ = false;
  bool has_captions_ = false;
  std::vector<std::string> class_roots_;
  std::vector<std::string> versions_;
};

}  // namespace feedline
