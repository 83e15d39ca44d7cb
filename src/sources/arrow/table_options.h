#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/args.h"
#include "io/file.h"

namespace feedline::arrow {

/// The label of each class name.
using ClassNumbers = std::map<std::string, int64_t, std::less<>>;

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
  std::shared_ptr<const ClassNumbers> class_numbers;  ///< It is null if `classes` is empty.
  bool is_streaming;
};

}  // namespace feedline::arrow
