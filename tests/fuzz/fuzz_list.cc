// A table is refused, or each of its rows has a path, a label in range and all its columns.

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
  FileTable table({reinterpret_cast<const char*>(data), size}, options,
                  [](auto cell) { return cell.ends_with('!'); });
  std::vector<std::string> warnings;
  if (table.labels) table.labels->resolve(options.classes, warnings);

  for (const auto& doubt : table.suspect_rows)
    fuzz::require(doubt.row < table.paths.size(), "a row");
  for (int64_t row = 0; row < table.paths.size(); ++row) {
    const std::string_view path = table.paths[row];
    fuzz::require(!path.empty() && path.find('\0') == std::string_view::npos, "a path is one");
    for (const FileTable::Column& column : table.columns) column[row];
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
}
