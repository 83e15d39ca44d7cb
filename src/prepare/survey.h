#pragma once

#include <string>
#include <vector>

#include "prepare/columns.h"
#include "prepare/job.h"

namespace feedline {

/// What a trial with a few samples predicts about a job, before any is stored.
struct Survey {
  Columns columns;
  /// The mean size of a record, and a lower confidence bound for the whole set's mean.
  double record_bytes = 0;
  double least_record_bytes = 0;
  std::vector<std::string> warnings = {};

  /// The result depends on the data alone, so that every machine writes the same files.
  int64_t samples_per_shard(int64_t samples) const;
};

/// Throws DataError for a bad sample unless those are to be kept.
Survey survey(const PrepareJob& job);

/// Formats a size, as in "1.5 GB".
std::string describe_bytes(double bytes);

}  // namespace feedline
