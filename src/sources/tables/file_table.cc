#include "sources/tables/file_table.h"

#include "core/fail.h"
#include "core/text.h"
#include "core/threads/interrupt.h"
#include "io/inflate.h"
#include "sources/fields.h"
#include "sources/tables/column_names.h"
#include "sources/tables/json_table.h"

namespace feedline {
namespace {

constexpr size_t kMaxSuspectRows = 100;
constexpr int64_t kHeadBytes = 1 << 16;

FileTable::Column empty_column(const std::string& name, std::string_view name_in_header) {
  const bool is_text = names_text(name) || names_text(name_in_header);
  return {.name = name, .all_integers = !is_text, .all_numbers = !is_text};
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

std::optional<double> seconds_in(const Row& row, std::optional<size_t> column) {
  if (!column || row[*column].empty()) return std::nullopt;
  const std::optional<double> seconds = parse_number<double>(row[*column]);
  if (!seconds) {
    fail<ConfigError>(R"(line {} has "{}" for a time, which must be seconds, such as 83.5)",
                      row.line, excerpt(row[*column]));
  }
  return seconds;
}

// Text may start as a ZLIB stream does, but not as these formats do.
bool is_compressed_table(std::string_view bytes) {
  const bool is_bzip2 = bytes.starts_with("BZh") && bytes.find("1AY&SY") == 4;
  return is_bzip2 || bytes.starts_with("\x1f\x8b") || bytes.starts_with("\x28\xb5\x2f\xfd") ||
         bytes.starts_with("\xfd\x37zXZ");
}

Field to_field(const Value& cell) {
  if (cell.is_string()) return {Kind::kText, Array::from_bytes(cell.as_string())};
  if (cell.is_int()) return {Kind::kArray, Array::scalar(cell.as_int())};
  const Array number(DType::kFloat64, {});
  *number.data<double>() = cell.as_number();
  return {Kind::kArray, number};
}

// As in a Python dataset, these names say what a list of numbers holds.
Field with_kind_by_name(std::string_view name, Field field) {
  if (!field.ragged) return field;
  if (name == "boxes" || name == "bboxes") field.kind = Kind::kBoxes;
  if (name == "keypoints") field.kind = Kind::kKeypoints;
  return field;
}

// A column holds single values, so that of a list is its length.
std::string column_name(std::string_view name, const JsonColumns::Column& column) {
  return std::string(name) + (column.is_list() ? ".length" : "");
}

}  // namespace

void add_listed_path(StringTable& paths, std::string_view path, std::string_view suffix,
                     int64_t line) {
  if (path.size() > kMaxPathBytes) {
    fail<ConfigError>(R"(line {} has a path of {} bytes, over the limit of {}: "{}")", line,
                      path.size(), kMaxPathBytes, excerpt(path, 40));
  }
  if (path.find('\0') != path.npos) fail<ConfigError>("line {} has a null byte in its path", line);
  std::string slashed(path);
  std::ranges::replace(slashed, '\\', '/');  // As saved on Windows.
  paths.add(slashed, suffix);
}

FileTable::FileTable(std::string_view bytes, std::string_view name, const FileListOptions& options,
                     const IsFile& is_file) {
  const bool is_packed = is_compressed_table(bytes);
  const auto pieces = [&](const std::function<void(std::string_view)>& take,
                          int64_t at_most = INT64_MAX) {
    MemoryReader packed(bytes);
    is_packed ? inflate_stream(packed, take, at_most) : take(bytes.substr(0, at_most));
  };
  const auto starts_json = [&](std::string_view head) {
    return options.delimiter.empty() && looks_like_json(head.substr(0, kHeadBytes), name);
  };
  std::string head;
  pieces([&](std::string_view piece) { head += piece; }, kHeadBytes);
  // UTF-8 needs no decoding, so compressed JSON Lines is parsed as it is unpacked, piece by piece.
  if (options.encoding == "utf-8" && head.find('\0') == head.npos && starts_json(head)) {
    read_json_table(pieces, options, *this);
  } else {
    const std::string text =
        decode_text(is_packed ? as_text(inflate_bytes(bytes)) : bytes, options.encoding,
                    starts_json(head) ? "JSON Lines" : "CSV");
    starts_json(text) ? read_json_table([&](const auto& take) { take(text); }, options, *this)
                      : read_delimited(text, options, is_file);
  }
  paths.shrink();
  if (std::ranges::all_of(segments, &AudioSegment::is_whole_file)) segments.clear();
  segments.shrink_to_fit();
}

void FileTable::read_delimited(std::string_view text, const FileListOptions& options,
                               const IsFile& is_file) {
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
    if (options.offset_column.is_null() && std::ranges::count(layout.field_columns, i) == 0) {
      note_unused_time(header[i]);
    }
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

    add_listed_path(paths, needed_cell(row, layout.path_column, "path"), options.suffix, row.line);
    if (layout.offset_column) {
      segments.push_back(AudioSegment::of_row(seconds_in(row, layout.offset_column),
                                              seconds_in(row, layout.duration_column),
                                              seconds_in(row, layout.end_column), row.line));
    }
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
  for (Column& column : columns) column.cells.shrink();
  for (Column& column : fields) column.cells.shrink();
}

void FileTable::note_unused_time(std::string_view column) {
  // A start comes first, since an end cannot be used without one.
  if (!names_start(unused_time) && (names_start(column) || names_end(column))) unused_time = column;
}

void FileTable::add_fields(Sample& sample) const {
  const auto add = [&](const std::string& name) {
    if (sample.find(name) != nullptr) {
      fail<ConfigError>(
          R"(the field "{}" is taken; pass fields= without it, or as a dict with another name)",
          name);
    }
    sample.set(name, {});
  };
  for (const Column& column : fields) add(column.name);
  for (const auto& [name, column] : json_fields) add(name);
  if (has_joined_field()) add(joined_field);
}

void FileTable::fill_fields(int64_t row, Sample& sample) const {
  auto entry =
      sample.end() - (std::ssize(fields) + std::ssize(json_fields) + int{has_joined_field()});
  for (const Column& column : fields) (entry++)->second = to_field(column[row]);
  for (Field& field : json.fields(json_fields, row)) {
    entry->second = with_kind_by_name(entry->first, std::move(field));
    ++entry;
  }
  if (has_joined_field()) entry->second = joined(row);
}

Field FileTable::joined(int64_t row) const {
  const Field list = json.field(joined_texts.value_or(0), row);
  std::vector<std::string_view> texts = unpack_strings(list.array);
  std::erase(texts, "");
  return {Kind::kText, Array::from_bytes(fmt::to_string(fmt::join(texts, " ")))};
}

std::optional<Value> FileTable::cell(std::string_view column, int64_t row) const {
  const auto json_cell = [&](size_t number) {
    const JsonColumns::Column& facts = json.columns()[number];
    return cell_of({{"x", json.field(number, row)}}, column_name("x", facts), "FileList");
  };
  for (const Column& field : fields) {
    if (field.name == column) return field[row];
  }
  for (const auto& [name, number] : json_fields) {
    if (column.starts_with(name) && column_name(name, json.columns()[number]) == column)
      return json_cell(number);
  }
  if (joined_texts && column == "text") return std::string(as_text(joined(row).array));
  const std::string lower = lower_case(column);
  for (const Column& other : columns) {
    if (lower_case(other.name) == lower) return other[row];
  }
  for (size_t i = 0; i < json.columns().size(); ++i) {
    const JsonColumns::Column& other = json.columns()[i];
    if (lower_case(column_name(other.name, other)) == lower) return json_cell(i);
  }
  return std::nullopt;
}

std::vector<std::string> FileTable::column_names() const {
  std::vector<std::string> names;
  names.reserve(columns.size() + json.columns().size() + 1);
  if (joined_texts) names.emplace_back("text");
  for (const Column& column : columns) names.push_back(column.name);
  for (const auto& column : json.columns()) names.push_back(column_name(column.name, column));
  return names;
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
