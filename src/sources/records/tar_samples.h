#pragma once

#include <string>
#include <vector>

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

/// Reads the headers of the sample that a scan found between `begin` and the end of `file`.
TarSample read_tar_sample(ByteReader& file, int64_t begin, bool last_dot);

}  // namespace feedline
