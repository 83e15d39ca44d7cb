// A table is refused, or each of its rows has a path, a label in range and all its columns
// and fields.

#include "require.h"
#include "sources/tables/file_table.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  using namespace feedline;
  FileListOptions options;
  if (size % 8 == 1) options.label_column = 1;
  if (size % 8 == 2) options.suffix = ".jpg";
  if (size % 8 == 3) options.classes = {"cat", "dog"};
  if (size % 8 == 4) options.path_column = "file";
  if (size % 8 == 5) options.label_separator = " ";
  if (size % 16 == 6) options.offset_column = "offset";
  if (size % 16 == 7) options.fields.set("renamed", "objects");
  FileTable table({reinterpret_cast<const char*>(data), size},
                  size % 3 == 0 ? "list.jsonl" : "list.csv", options,
                  [](auto cell) { return cell.ends_with('!'); });
  std::vector<std::string> warnings;
  if (table.labels) table.labels->resolve(options.classes, warnings);

  for (const auto& doubt : table.suspect_rows)
    fuzz::require(doubt.row < table.paths.size(), "a row");
  fuzz::require(table.segments.empty() || std::ssize(table.segments) == table.paths.size(),
                "each row has a segment");
  std::vector<std::string> columns = table.column_names();
  columns.resize(std::min<size_t>(columns.size(), 20));
  Sample first;
  table.add_fields(first);
  for (int64_t row = 0; row < table.paths.size(); ++row) {
    const std::string_view path = table.paths[row];
    fuzz::require(!path.empty() && path.find('\0') == std::string_view::npos, "a path is one");
    for (const std::string& column : columns) {
      fuzz::require(table.cell(column, row).has_value(), "a listed column has cells");
    }
    Sample sample = first;
    table.fill_fields(row, sample);
    if (row == 0) first = sample;
    for (const auto& [name, field] : sample) {
      const Field& model = first[name];
      fuzz::require(field.kind == model.kind && field.array.dtype() == model.array.dtype() &&
                        field.array.shape().size() == model.array.shape().size(),
                    "a field has one type in all rows");
    }
    if (!table.labels) continue;
    const Array label = table.labels->array(row);
    if (table.labels->are_lists()) {
      fuzz::require(label.shape().size() == 1, "a list has a flag for each class");
      continue;
    }
    const auto classes = std::ssize(table.labels->classes());
    fuzz::require(classes == 0 || (*label.data<int64_t>() >= 0 && *label.data<int64_t>() < classes),
                  "a label is of a class");
  }
  return 0;
} catch (const feedline::ConfigError&) {
  return 0;
} catch (const feedline::DataError&) {
  return 0;
}
