#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/sequential_reader.h"
#include "sources/records/tar.h"
#include "store/shard_table.h"

// WebDataset's convention: neighbouring files whose names differ only in the extension are one
// sample. The extension starts at the first dot of a file's own name, or with `last_dot` the last.

namespace feedline {

struct TarSample {
  struct Part {
    std::string extension;  ///< In lower case.
    int64_t offset;
    int64_t size;
  };

  std::string key;
  std::vector<Part> parts;

  std::vector<std::string> extensions() const;
};

/// Finds the samples of a tar file. The table's notes hold a serialized `TarSummary`.
ShardTable scan_tar_samples(ByteReader& file, bool last_dot);

struct TarSplitRules {
  bool last_dot = false;
  /// Whether a key that comes again with other members counts as damage.
  bool refuses_split_samples = false;
  /// Tells from its extensions whether the sample at which a file breaks off can lack no member.
  std::function<bool(const std::vector<std::string>&)> is_complete = nullptr;
};

/// Passes the offset and the bytes of each sample from `offset` on to `take`. At any damage, it
/// throws DataError after the last whole sample.
void split_tar_samples(SequentialReader& file, int64_t offset, const TarSplitRules& rules,
                       const std::function<void(int64_t, std::string_view)>& take);

/// Reads the headers of the sample that a scan found between `begin` and the end of `file`.
TarSample read_tar_sample(ByteReader& file, int64_t begin, bool last_dot);

}  // namespace feedline
