#pragma once

#include <memory>
#include <string>
#include <vector>

#include "feedline/sample.h"
#include "sources/records/shard.h"
#include "sources/records/tar_summary.h"

// Which members of tar files become which fields. All of this throws ConfigError.

namespace feedline {

/// Which member of a sample a field holds.
struct TarField {
  Extensions extensions;  ///< The first that the sample has counts.
  bool is_optional = false;
};

/// The members of all shards' samples.
class TarSurvey {
 public:
  explicit TarSurvey(const std::vector<std::unique_ptr<Shard>>& shards);

  /// A field for each member of the most common kind of sample, and an optional one for each
  /// further member that some of those have. It refuses shards in which samples seem to lie in
  /// pieces.
  Named<TarField> infer_fields() const;
  /// Refuses fields that would lose links or make halves of samples, or that no one sample has
  /// together.
  void check_fields(const Named<TarField>& fields) const;

 private:
  void refuse_parted_keys() const;
  void refuse_parted_samples() const;
  [[noreturn]] static void refuse_link(const std::string& shard, const std::string& link);

  std::vector<std::pair<std::string, TarSummary>> shards_;
  std::vector<TarSummary::Group> groups_;
};

}  // namespace feedline
