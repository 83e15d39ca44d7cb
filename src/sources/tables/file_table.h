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

/// The parsed table of a `FileList`.
struct FileTable {
  /// Parses the table. Throws ConfigError with the line number.
  FileTable(std::string_view bytes, const FileListOptions& options, const IsFile& is_file);

  struct Column {
    std::string name;
    StringTable cells;
    /// Both are false if converting a cell to a number would lose information.
    bool all_integers = true;
    bool all_numbers = true;

    void add(std::string_view cell);
    Value operator[](int64_t row) const;
  };

  struct RowLocation {
    int64_t row;
    int64_t line;
  };

  StringTable paths;
  std::optional<Labels> labels;  ///< The caller must still resolve them.
  /// The header's other columns.
  std::vector<Column> columns;
  /// The columns that samples carry as fields, named after those fields.
  std::vector<Column> fields;
  /// The first row of data, and some rows that name no usual file and so may be a title, a note or
  /// a total.
  RowLocation first{};
  std::vector<RowLocation> suspect_rows;
  /// The number of titles, comments and repeats of the header.
  int64_t ignored = 0;
};

}  // namespace feedline
