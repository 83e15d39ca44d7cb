#pragma once

#include <optional>
#include <string>
#include <vector>

#include "feedline/source.h"
#include "sources/string_table.h"

namespace feedline {

/// One field of `Arrays`, for all samples: strings, or an array in memory or in a file.
struct ArrayColumn {
  /// Its first axis counts samples. It has no memory if it is to be read from the file.
  Array array;
  /// In bytes. Empty for a dense array.
  Shape strides = {};
  Layout layout = Layout::kHWC;
  /// The file that holds the array, densely, from `offset` on. Empty if none does.
  std::string path = {};
  int64_t offset = 0;
  /// What a spec recorded of the file's content, if anything.
  std::string checksum = {};

  /// In place of the array.
  std::optional<StringTable> strings = std::nullopt;
  bool is_text = false;
};

SourcePtr arrays_of_columns(Named<ArrayColumn> columns);
bool is_arrays(const Source& source);

/// From NumPy's name for it.
std::optional<DType> dtype_named(std::string_view name);

}  // namespace feedline
