#include "sources/tables/file_table.h"

#include "core/fail.h"
#include "core/text.h"
#include "core/threads/interrupt.h"
#include "sources/tables/column_names.h"

namespace feedline {
namespace {

constexpr size_t kMaxSuspectRows = 100;

FileTable::Column empty_column(const std::string& name, std::string_view name_in_header) {
  const bool is_text = names_text(name) || names_text(name_in_header);
  return {.name = name, .all_integers = !is_text, .all_numbers = !is_text};
}

// Digits such as "00417", or too many for an int64, are a code and no quantity.
bool is_code(std::string_view cell) {
  return cell.size() > 1 && cell.find_first_not_of("0123456789") == std::string_view::npos &&
         (cell[0] == '0' || !parse_number<int64_t>(cell));
}

const std::string& needed_cell(const Row& row, size_t column, std::string_view what) {
  if (row[column].empty()) {
    fail<ConfigError>("line {} has no {}, only {}", row.line, what, first_few(row.cells));
  }
  if (row[column].find_first_of("\r\n") != std::string_view::npos) {
    fail<ConfigError>("line {} has a {} that goes on to the next line; check its quotes", row.line,
                      what);
  }
  return row.cells[column];
}

// Rejects a row with too many cells, since they would not line up with the columns.
void refuse_wider(const Row& row, const TableLayout& layout, const FileListOptions& options) {
  const bool has_header = !layout.header.cells.empty();
  const Row& model = has_header ? layout.header : layout.first;
  const bool is_told =
      (!options.label_column.is_null() || !options.labeled) && options.fields.size() == 0;
  if (row.cells.size() <= model.cells.size() || (!has_header && is_told)) return;
  fail<ConfigError>(
      "line {} has {} cells, but line {} has {}; fill in what is missing, or quote what holds the "
      "delimiter: {}",
      row.line, row.cells.size(), model.line, model.cells.size(), first_few(row.cells));
}

}  // namespace

FileTable::FileTable(std::string_view bytes, const FileListOptions& options,
                     const IsFile& is_file) {
  const std::string text = decode_text(bytes, options.encoding);
  const TableLayout layout = find_layout(text, options, is_file);
  const Row& header = layout.header;
  if (layout.label_column) {
    labels.emplace(header[*layout.label_column], layout.is_label_column_guessed,
                   options.label_separator);
  }
  std::vector<size_t> others;
  for (size_t i = 0; i < header.cells.size(); ++i) {
    if (i == layout.path_column || i == layout.label_column || header[i].empty()) continue;
    others.push_back(i);
    columns.push_back(empty_column(header.cells[i], header[i]));
  }

  for (const auto& [field, column] : options.fields) {
    fields.push_back(empty_column(field, header[layout.field_columns[fields.size()]]));
  }

  RowReader reader(text, layout.delimiter, options.quoting);
  const int64_t first_line = header.cells.empty() ? layout.first.line : header.line + 1;
  bool has_usual_names = false;
  for (Row row; reader.next(row);) {
    if (row.line % 1024 == 0) check_interrupt();
    if (row.line < first_line || row.cells == header.cells || layout.is_comment(row, is_file)) {
      if (row.line != header.line) ++ignored;
      continue;
    }
    refuse_wider(row, layout, options);
    const RowLocation here{paths.size(), row.line};
    if (here.row == 0) first = here;
    const bool is_usual = looks_like_file(row[layout.path_column]);
    if (!is_usual && suspect_rows.size() < kMaxSuspectRows) suspect_rows.push_back(here);
    has_usual_names = has_usual_names || is_usual;

    std::string path = needed_cell(row, layout.path_column, "path");
    if (path.size() > kMaxPathBytes) {
      fail<ConfigError>(R"(line {} has a path of {} bytes, over the limit of {}: "{}")", row.line,
                        path.size(), kMaxPathBytes, excerpt(path, 40));
    }
    std::ranges::replace(path, '\\', '/');  // As saved on Windows.
    paths.add(path, options.suffix);
    if (labels && layout.label_column) {
      const bool has_none = labels->are_lists() && row[*layout.label_column].empty();
      labels->add(has_none ? "" : needed_cell(row, *layout.label_column, "label"), row.line);
    }
    for (size_t i = 0; i < columns.size(); ++i) columns[i].add(row[others[i]]);
    for (size_t i = 0; i < fields.size(); ++i) fields[i].add(row[layout.field_columns[i]]);
  }
  if (paths.size() == 0) throw ConfigError("it lists no files");
  // If no name has an extension, only a first row that could be a header is suspect.
  if (!has_usual_names) suspect_rows.resize(header.cells.empty() ? 1 : 0);
  paths.shrink();
  for (Column& column : columns) column.cells.shrink();
  for (Column& column : fields) column.cells.shrink();
}

void FileTable::Column::add(std::string_view cell) {
  cells.add("", cell);
  all_numbers = all_numbers && parse_number<double>(cell) && !is_code(cell);
  all_integers = all_integers && all_numbers && parse_number<int64_t>(cell);
}

Value FileTable::Column::operator[](int64_t row) const {
  if (all_integers) return parse_number<int64_t>(cells[row]).value_or(0);
  if (all_numbers) return parse_number<double>(cells[row]).value_or(0);
  return std::string(cells[row]);
}

}  // namespace feedline
