#pragma once

#include <string>
#include <vector>

#include "core/args.h"
#include "io/file.h"

namespace feedline::arrow {

/// The arguments of `Parquet` and `Arrow`.
struct TableOptions {
  explicit TableOptions(const Args& spec);

  /// Returns the spec of a source with these files.
  Dict spec(const std::vector<std::string>& paths) const;

  std::string format;  ///< The source's type.
  std::vector<std::string> patterns;
  Value columns;     ///< The names of the columns to read, or null for all.
  std::string root;  ///< Where the paths in cells start, or "" for each table's folder.
  std::vector<std::string> classes;  ///< If not empty, these replace those of the schema.
  bool is_streaming;
};

}  // namespace feedline::arrow
