#pragma once

#include <optional>
#include <string>
#include <vector>

#include "prepare/job.h"
#include "prepare/set_folder.h"

namespace feedline {

/// What the manifest needs to know of a complete shard.
struct StoredShard {
  uint64_t checksum = 0;
  bool has_unpacked_jpegs = false;
};

/// Compares the contents of a folder with what a job is to make.
struct Inspection {
  /// The folder's manifest, unless none of its shards can be reused.
  std::optional<Manifest> plan;
  /// For each shard of the plan, a value if it is complete and up to date.
  std::vector<std::optional<StoredShard>> shards;
  /// Why the job would replace something. Empty if it would only add.
  std::string difference;
  /// The error of the first sample that is stored as bad and is still bad.
  std::optional<DataError> bad_sample = std::nullopt;
  /// Whether there is nothing to do.
  bool is_finished = false;
};

/// Reads the folder, and changes nothing in it.
Inspection inspect(const SetFolder& folder, const PrepareJob& job);

}  // namespace feedline
