#pragma once

#include <map>
#include <string>
#include <vector>

#include "feedline/sample.h"
#include "sources/records/tar_summary.h"
#include "store/shard_table.h"

// Decides which members of tar files become which fields. Bad layouts throw ConfigError.

namespace feedline {

/// Which member of a sample a field holds.
struct TarField {
  Extensions extensions;  ///< The first of these that the sample has is used.
  bool is_optional = false;
};

/// The members of all shards' samples.
class TarSurvey {
 public:
  /// Adds a shard, by what `scan_tar_samples` has found in it.
  void add(const std::string& path, const ShardTable& table);

  /// Returns a field for each member of the most common kind of sample, and an optional field for
  /// each further member that some of those samples have. It rejects shards whose samples seem to
  /// be split into pieces.
  Named<TarField> infer_fields() const;
  /// Rejects fields that would lose links, would turn a split sample into two, or that no single
  /// sample has together.
  void check_fields(const Named<TarField>& fields) const;

 private:
  void refuse_split_keys() const;
  void refuse_split_samples() const;
  [[noreturn]] static void refuse_link(const std::string& shard, const std::string& link);

  std::vector<std::pair<std::string, TarSummary>> shards_;
  std::vector<TarSummary::Group> groups_;
  std::map<Extensions, size_t> group_of_;
};

}  // namespace feedline
