#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "feedline/source.h"
#include "sources/tables/rows.h"

namespace feedline {

/// Room for a signed URL.
inline constexpr size_t kMostPathBytes = 1 << 14;

/// Whether a cell ends as a file's name does. That of a table, which a title may cite, does not.
bool looks_like_file(std::string_view cell);

/// Whether a cell, taken for a path, names a file that is there.
using IsFile = std::function<bool(std::string_view cell)>;

/// Where the paths and labels of a table are.
struct TableLayout {
  char delimiter = ',';
  Row header;  ///< No cells if there is none.
  Row first;   ///< The first row of data.
  size_t path_column = 0;
  std::optional<size_t> label_column;
  /// Whether the labels' column was taken only because there is no other.
  bool is_label_column_guessed = false;
  std::vector<size_t> field_columns;  ///< For each of the options' fields.

  /// Whether a row below the header is a comment.
  bool is_comment(const Row& row, const IsFile& is_file) const;
};

/// From the first rows, and `options`. Throws ConfigError where they could mean several things.
TableLayout find_layout(std::string_view text, const FileListOptions& options,
                        const IsFile& is_file);

}  // namespace feedline
