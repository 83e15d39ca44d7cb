#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "feedline/value.h"
#include "plan/lazy_field.h"

namespace feedline {

/// What a prepared set holds. docs/reference/formats.md describes its JSON form.
struct Manifest {
  static constexpr std::string_view kFormat = "feedline-prepared";
  /// The version that added unpacked JPEGs. A set without any has version 1, so that earlier
  /// releases open it.
  static constexpr int kUnpackedVersion = 2;

  /// Throws ConfigError unless `json` is a manifest of a known version. `owner` starts the message.
  static Manifest parse(std::string_view json, const std::string& owner);
  std::string to_json() const;

  int64_t shard_count() const { return (samples - 1) / samples_per_shard + 1; }
  int64_t first_of(int64_t shard) const { return shard * samples_per_shard; }
  int64_t samples_in(int64_t shard) const {
    return std::min(samples_per_shard, samples - first_of(shard));
  }

  int64_t version = 1;
  int64_t stream_version = 0;
  // These describe the source.
  int64_t samples = 0;
  uint64_t fingerprint = 0;
  std::optional<uint64_t> fine_fingerprint;
  /// The version of each Python dataset, or "". Older sets do not have this list.
  std::vector<std::string> source_versions;
  std::vector<std::string> classes;
  int64_t ignored = 0;
  std::vector<std::string> columns;
  /// The source's outline, if the steps allow a dry run. Its arrays have no memory.
  std::optional<LazySample> outline;

  List steps;  ///< The `identity_of` each step.
  int64_t samples_per_shard = 1;
  /// The checksum of each shard's summary. There are none until the set is finished.
  std::vector<uint64_t> checksums;
};

std::string records_name(int64_t shard);
std::string index_name(int64_t shard);

}  // namespace feedline
