#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "feedline/source.h"
#include "sources/tables/rows.h"

namespace feedline {

/// The longest path in a table. It leaves room for a signed URL.
inline constexpr size_t kMaxPathBytes = 1 << 14;

/// Returns whether a cell ends like a file's name. The extensions of tables do not count, since a
/// title may mention one.
bool looks_like_file(std::string_view cell);

/// Returns whether a cell ends like the name of an image or an audio file.
bool looks_like_sample(std::string_view cell);

/// Returns whether the options name a column of offsets. "" states that there is none.
bool names_offset_column(const FileListOptions& options);

/// Returns whether a cell, taken as a path, names a file that exists.
using IsFile = std::function<bool(std::string_view cell)>;

/// Where the paths and labels of a table are.
struct TableLayout {
  char delimiter = ',';
  Row header;  ///< It has no cells if the table has no header.
  Row first;   ///< The first row of data.
  size_t path_column = 0;
  std::optional<size_t> label_column;
  /// Whether the labels' column was taken only because there is no other.
  bool is_label_column_guessed = false;
  std::vector<size_t> field_columns;  ///< The column of each field in the options.
  // The columns of seconds, if rows stand for parts of audio files.
  std::optional<size_t> offset_column;
  std::optional<size_t> duration_column;
  std::optional<size_t> end_column;

  /// Returns whether a row below the header is a comment.
  bool is_comment(const Row& row, const IsFile& is_file) const;
};

/// Detects the layout from the first rows and `options`. Throws ConfigError if it is ambiguous.
TableLayout find_layout(std::string_view text, const FileListOptions& options,
                        const IsFile& is_file);

}  // namespace feedline
