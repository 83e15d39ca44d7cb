#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace feedline {

/// Converts `bytes` to UTF-8. A byte-order mark overrides `encoding`, and is dropped. Throws
/// ConfigError with the line number, and with the advice to save the file as `format`.
std::string decode_text(std::string_view bytes, const std::string& encoding,
                        std::string_view format);

/// Returns whether digits are a code and no quantity: "00417", or too many for an int64.
bool is_code(std::string_view cell);

/// A special delimiter: each line has two cells, split at its last white space, as in DALI's lists.
inline constexpr char kLastSpace = ' ';
/// A special delimiter: each line is one cell.
inline constexpr char kWholeLine = '\n';

struct Row {
  int64_t line = 0;  ///< The line number, from 1.
  /// The cells, trimmed and unquoted. The last one is not empty.
  std::vector<std::string> cells;
  /// Whether the line starts with a "#" that is not in quotes.
  bool starts_with_hash = false;

  std::string_view operator[](size_t column) const {
    return column < cells.size() ? std::string_view(cells[column]) : "";
  }
};

/// Splits text into rows as RFC 4180 says, with any line ending. Blank rows are passed over.
class RowReader {
 public:
  /// Without `quoting`, a quote is a character like any other.
  RowReader(std::string_view text, char delimiter, bool quoting)
      : rest_(text), delimiter_(delimiter), quoting_(quoting) {}

  /// Reads the next row, or returns false at the end. Throws ConfigError with the line number.
  bool next(Row& row);

 private:
  std::string read_cell();
  std::string read_quoted();
  std::string_view take_until(char delimiter);

  std::string_view rest_;
  char delimiter_;
  bool quoting_;
  int64_t line_ = 1;
};

}  // namespace feedline
