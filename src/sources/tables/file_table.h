#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "feedline/source.h"
#include "sources/string_table.h"
#include "sources/tables/labels.h"
#include "sources/tables/table_layout.h"

namespace feedline {

/// What a list of files says.
struct FileTable {
  /// Throws ConfigError with the line.
  FileTable(std::string_view bytes, const FileListOptions& options, const IsFile& is_file);

  struct Column {
    std::string name;
    StringTable cells;
    /// Neither holds if a number would lose what a cell says.
    bool all_integers = true;
    bool all_numbers = true;

    void add(std::string_view cell);
    Value operator[](int64_t row) const;
  };

  struct Doubt {
    int64_t row;
    int64_t line;
  };

  StringTable paths;
  std::optional<Labels> labels;  ///< Not yet resolved.
  /// The header's other columns.
  std::vector<Column> columns;
  /// Those that samples carry, by their fields' names.
  std::vector<Column> fields;
  /// The first row, and some that may be a title, a note or a total: they name no usual file.
  Doubt first{};
  std::vector<Doubt> doubts;
  /// Titles, comments and repeats of the header.
  int64_t ignored = 0;
};

}  // namespace feedline
