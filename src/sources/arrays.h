#pragma once

#include <optional>
#include <string>
#include <vector>

#include "feedline/source.h"
#include "sources/string_table.h"

namespace feedline {

/// One field of `Arrays`, for all samples: strings, or an array in memory or in a file.
struct ArrayColumn {
  /// The array, whose first axis counts samples. It has no memory if it is read from the file.
  Array array;
  /// The array's strides in bytes. Empty for a dense array.
  Shape strides = {};
  Layout layout = Layout::kHWC;
  /// The file that holds the array, densely, from `offset` on. Empty if none does.
  std::string path = {};
  int64_t offset = 0;
  /// The checksum that a spec recorded for the file's content, if any.
  std::string checksum = {};

  /// Set instead of `array` for a column of strings.
  std::optional<StringTable> strings = std::nullopt;
  bool is_text = false;
};

/// Makes an `Arrays` source.
SourcePtr arrays_of_columns(Named<ArrayColumn> columns);
bool is_arrays(const Source& source);

/// Returns the dtype that NumPy calls `name`, if there is one.
std::optional<DType> dtype_named(std::string_view name);

}  // namespace feedline
