#pragma once

#include <string>
#include <vector>

#include "prepare/columns.h"
#include "prepare/job.h"

namespace feedline {

/// What a few samples show of a job, before any is stored.
struct Survey {
  Columns columns;
  /// The mean size of a record, and a size that the whole set's mean is hardly below.
  double record_bytes = 0;
  double least_record_bytes = 0;
  std::vector<std::string> warnings = {};

  /// It depends on the data alone, so that every machine writes the same files.
  int64_t samples_per_shard(int64_t samples) const;
};

/// Throws DataError for a bad sample unless those are to be kept.
Survey survey(const PrepareJob& job);

/// As in "1.5 GB".
std::string describe_bytes(double bytes);

}  // namespace feedline
