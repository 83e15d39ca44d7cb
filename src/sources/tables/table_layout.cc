#include "sources/tables/table_layout.h"

#include <array>

#include "codecs/audio/codec.h"
#include "codecs/image/image.h"
#include "core/args.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/file.h"
#include "sources/tables/column_names.h"

namespace feedline {
namespace {

constexpr size_t kRowsInspected = 200;

// In order of preference, for a tie.
constexpr std::array kDelimiters{'\t', ';', ',', '|', kLastSpace, kWholeLine};

constexpr std::array<std::string_view, 7> kTableExtensions{"csv",  "tsv", "txt", "xls",
                                                           "xlsx", "ods", "lst"};

bool is_number(std::string_view cell) { return parse_number<double>(cell).has_value(); }

// A label such as "#ff0000", "#3" or "#" starts as a comment does, but no space follows the "#".
bool could_be_hash_cell(const Row& row) {
  return !row[0].starts_with("# ") && !row[0].starts_with("#\t");
}

// For a table without names, pandas writes "0,1" as the header, or ",0,1" with the row numbers.
bool numbers_the_columns(const Row& row) {
  const size_t skipped = row[0].empty() ? 1 : 0;
  for (size_t i = skipped; i < row.cells.size(); ++i) {
    if (row[i] != std::to_string(i - skipped)) return false;
  }
  return row.cells.size() >= 2;
}

template <typename Test>
std::vector<size_t> columns_where(const Row& row, Test test) {
  std::vector<size_t> columns;
  for (size_t i = 0; i < row.cells.size(); ++i) {
    if (test(row[i])) columns.push_back(i);
  }
  return columns;
}

std::vector<Row> first_rows(std::string_view text, char delimiter, bool quoting,
                            const std::function<bool(const Row&)>& skips = nullptr) {
  std::vector<Row> rows;
  RowReader reader(text, delimiter, quoting);
  try {
    for (Row row; rows.size() < kRowsInspected && reader.next(row);) {
      if (!skips || !skips(row)) rows.push_back(row);
    }
  } catch (const ConfigError&) {
    if (rows.size() < 2) throw;  // Otherwise it recurs, if this is the delimiter.
  }
  return rows;
}

// Scores a delimiter on one row. It scores if it splits the row, and more if that yields a file's
// name.
int support(const Row& row, char delimiter) {
  const bool has_file = std::ranges::any_of(row.cells, looks_like_file);
  if (delimiter == kWholeLine) return has_file ? 3 : 0;
  if (row.cells.size() < 2) return 0;
  if (delimiter == kLastSpace && !looks_like_file(row[0]) && !is_number(row[has_file ? 0 : 1])) {
    return 0;
  }
  return has_file ? 3 : 1;
}

char find_delimiter(std::string_view text, bool quoting) {
  char best = kWholeLine;
  int best_score = 0;
  for (const char delimiter : kDelimiters) {
    int score = 0;
    try {
      for (const Row& row : first_rows(text, delimiter, quoting)) score += support(row, delimiter);
    } catch (const ConfigError&) {
      score = 1;  // An error about a stray quote helps more than one from a wrong delimiter.
    }
    if (score > best_score) std::tie(best, best_score) = std::pair(delimiter, score);
  }
  return best;
}

class LayoutFinder {
 public:
  LayoutFinder(std::string_view text, const FileListOptions& options, const IsFile& is_file)
      : options_(options) {
    if (options.delimiter.size() > 1 || options.delimiter == "\"" || options.delimiter == "\r") {
      fail<ConfigError>("delimiter must be one character, got {}", brief(options.delimiter));
    }
    layout.delimiter =
        options.delimiter.empty() ? find_delimiter(text, options.quoting) : options.delimiter[0];
    std::vector<Row> rows =
        first_rows(text, layout.delimiter, options.quoting, [&](const Row& row) {
          // NumPy writes a header as a comment.
          return row.starts_with_hash && !lists_a_file(row, is_file) &&
                 (is_data(row) || !is_header(row));
        });
    drop_comments_that_mention_a_file(rows);
    find_start(rows, is_file);
    layout.path_column =
        options.path_column.is_null() ? find_paths() : resolve("path_column", options.path_column);
    refuse_lost_rows(rows, is_file);
    for (const auto& [field, column] : options.fields) {
      layout.field_columns.push_back(resolve(fmt::format("fields[\"{}\"]", field), column));
    }
    find_times();
    if (!options.labeled) return;
    layout.label_column = options.label_column.is_null()
                              ? find_labels()
                              : resolve("label_column", options.label_column);
  }

  TableLayout layout;

 private:
  static size_t filled(const Row& row) {
    return row.cells.size() - std::ranges::count(row.cells, "");
  }

  static bool lists_a_file(const Row& row, const IsFile& is_file) {
    return could_be_hash_cell(row) ? std::ranges::any_of(row.cells, is_file) : is_file(row[0]);
  }

  // Drops comments such as "#see 1.jpg" from a list whose other rows start with their file.
  static void drop_comments_that_mention_a_file(std::vector<Row>& rows) {
    const auto is_plain_sample = [](const Row& row) {
      return !row.starts_with_hash && looks_like_sample(row[0]);
    };
    if (std::ranges::none_of(rows, is_plain_sample)) return;
    std::erase_if(rows, [](const Row& row) {
      return row.starts_with_hash && !looks_like_sample(row[0]) &&
             std::ranges::any_of(row.cells, looks_like_sample);
    });
  }

  bool is_data(const Row& row) const {
    return options_.suffix.empty() &&
           (std::ranges::any_of(row.cells, looks_like_sample) ||
            (filled(row) >= 2 && std::ranges::any_of(row.cells, looks_like_file)));
  }

  bool is_header(const Row& row) const {
    const auto is_known = [&](const std::string& cell) {
      for (const Value& given : {options_.path_column, options_.label_column}) {
        if (given.is_string() && normalize_name(given.as_string()) == normalize_name(cell))
          return true;
      }
      return names_paths(cell) || names_labels(cell);
    };
    return (filled(row) >= 2 || layout.delimiter == kWholeLine) &&
           std::ranges::any_of(row.cells, is_known);
  }

  // Whatever lies above the header, or else above the first row that names a file, is a title.
  void find_start(const std::vector<Row>& rows, const IsFile& is_file) {
    auto first = std::ranges::find_if(rows, [&](const Row& row) { return is_data(row); });
    auto header = rows.end();
    if (first == rows.end()) {
      first = rows.begin();
      header = std::ranges::find_if(rows, [&](const Row& row) { return is_header(row); });
      // Below rows just as wide, it is data with a label such as "Y" or "target".
      const auto is_as_wide = [&](const Row& row) {
        return row.cells.size() == header->cells.size();
      };
      if (header != rows.end() && std::any_of(first, header, is_as_wide)) header = rows.end();
      // With ids for paths, "0,1" may also be the sample 0 with the label 1.
      if (header == rows.end() && first != rows.end() && numbers_the_columns(*first) &&
          (first->cells[0].empty() || !is_file("0"))) {
        header = first;
      }
    } else {
      for (auto row = rows.begin(); row != first; ++row) {
        if (is_header(*row)) header = row;
      }
      // A row just as wide is data if it has a number, and otherwise a header in other words.
      while (header == rows.end() && first != rows.begin() && first->cells.size() >= 2 &&
             first[-1].cells.size() == first->cells.size()) {
        if (layout.delimiter == kLastSpace && !parse_number<int64_t>(first[-1][1])) break;
        --first;
        if (std::ranges::none_of(first->cells, is_number) || numbers_the_columns(*first)) {
          header = first;
        }
      }
    }
    if (header != rows.end()) {
      layout.header = *header;
      first = header + 1;
    }
    if (first == rows.end()) throw ConfigError("it lists no files");
    layout.first = *first;
  }

  void refuse_lost_rows(const std::vector<Row>& rows, const IsFile& is_file) const {
    for (const Row& row : rows) {
      if (row.line == layout.first.line) return;
      if (row.line == layout.header.line && numbers_the_columns(row)) continue;
      const std::string_view cell = row[layout.path_column];
      if (is_one_of(extension_of(cell), kTableExtensions) || !is_file(cell)) continue;
      fail<ConfigError>(
          R"(line {} looks like a title or a header, but "{}" is a file; if it is a sample, start )"
          "the table with a header that names the path and label columns",
          row.line, excerpt(cell));
    }
  }

  size_t width() const { return std::max(layout.header.cells.size(), layout.first.cells.size()); }

  [[noreturn]] void refuse(std::string_view problem) const {
    const Row& shown = layout.header.cells.empty() ? layout.first : layout.header;
    fail<ConfigError>("{}; line {} has {}", problem, shown.line, first_few(shown.cells, 30));
  }

  size_t resolve(std::string_view option, const Value& given) const {
    if (given.is_int() && given.as_int() >= 0 && std::cmp_less(given.as_int(), width())) {
      return given.as_int();
    }
    const auto found = columns_where(layout.header, [&](std::string_view cell) {
      return given.is_string() && normalize_name(cell) == normalize_name(given.as_string());
    });
    if (found.size() == 1) return found[0];
    refuse(fmt::format("{} must be one column's name, or its position from 0, got {}", option,
                       brief(given)));
  }

  size_t find_paths() const {
    auto found = columns_where(layout.first, looks_like_sample);
    if (found.empty()) found = columns_where(layout.first, looks_like_file);
    if (found.empty() || !options_.suffix.empty()) {
      found = columns_where(layout.header, names_paths);
      if (layout.header.cells.empty() || width() == 1) return 0;
      if (numbers_the_columns(layout.header)) return layout.header[0].empty() ? 1 : 0;
    }
    if (found.size() > 1) {
      std::erase_if(found, [&](size_t column) { return !names_paths(layout.header[column]); });
    }
    if (found.size() != 1) refuse("cannot tell which column has the paths, so pass path_column=");
    return found[0];
  }

  void find_times() {
    if (!names_offset_column(options_)) return;
    const auto column = [&](std::string_view option, const Value& given) {
      return given.is_null() ? std::nullopt : std::optional(resolve(option, given));
    };
    layout.offset_column = column("offset_column", options_.offset_column);
    layout.duration_column = column("duration_column", options_.duration_column);
    layout.end_column = column("end_column", options_.end_column);
    if (layout.duration_column || layout.end_column) return;
    const auto found =
        columns_where(layout.header, [](auto cell) { return normalize_name(cell) == "duration"; });
    if (found.size() != 1) {
      refuse("offset_column needs duration_column= or end_column=");
    }
    layout.duration_column = found[0];
  }

  std::optional<size_t> find_labels() {
    const Row& header = layout.header;
    auto found = columns_where(header, [](auto cell) { return normalize_name(cell) == "label"; });
    if (found.empty()) found = columns_where(header, names_labels);
    if (found.empty()) {
      for (size_t column = 0; column < width(); ++column) {
        const std::string_view name = header[column];
        const bool is_spare = header.cells.empty()
                                  ? layout.first[column].empty()
                                  : names_paths(name) || names_row_numbers(name) ||
                                        names_text(name) || normalize_name(name) == "duration" ||
                                        normalize_name(name) == "samplerate";
        const bool is_taken = column == layout.path_column || column == layout.offset_column ||
                              column == layout.duration_column || column == layout.end_column ||
                              std::ranges::count(layout.field_columns, column) > 0;
        if (!is_taken && !is_spare) found.push_back(column);
      }
      // A table with other facts may have any number of them, so only a lone column is a guess.
      const auto is_fact = [&](size_t column) {
        return !header.cells.empty() && names_other_facts(header[column]);
      };
      if (std::ranges::all_of(found, is_fact)) return std::nullopt;
      layout.is_label_column_guessed = true;
    }
    if (found.size() > 1 || looks_like_sample(layout.first[found[0]])) {
      refuse("cannot tell which column has the labels, so pass label_column= or labeled=False");
    }
    return found[0];
  }

  const FileListOptions& options_;
};

}  // namespace

bool looks_like_file(std::string_view cell) {
  if (is_url(cell)) cell = cell.substr(0, query_start(cell));
  const std::string extension = extension_of(cell);
  const auto is_plain = [](char c) { return is_ascii_lower(c) || is_ascii_digit(c); };
  return extension.size() >= 3 && extension.size() <= 4 && is_ascii_lower(extension[0]) &&
         std::ranges::all_of(extension, is_plain) && !is_one_of(extension, kTableExtensions);
}

bool looks_like_sample(std::string_view cell) {
  const auto extension = extension_of(cell);
  return is_one_of(extension, image_codecs().extensions()) ||
         is_one_of(extension, audio::codecs().extensions());
}

bool names_offset_column(const FileListOptions& options) {
  const Value& column = options.offset_column;
  return column.is_string() ? !column.as_string().empty() : !column.is_null();
}

bool TableLayout::is_comment(const Row& row, const IsFile& is_file) const {
  if (!row.starts_with_hash) return false;
  if (path_column == 0) return !is_file(row[0]);
  // A file that is missing makes a bad sample, as in any other row.
  const std::string_view path = row[path_column];
  return !could_be_hash_cell(row) || !(looks_like_sample(path) || is_file(path));
}

TableLayout find_layout(std::string_view text, const FileListOptions& options,
                        const IsFile& is_file) {
  return LayoutFinder(text, options, is_file).layout;
}

}  // namespace feedline
