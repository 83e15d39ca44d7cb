#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "feedline/source.h"
#include "sources/string_table.h"
#include "sources/tables/audio_segments.h"
#include "sources/tables/json_columns.h"
#include "sources/tables/labels.h"
#include "sources/tables/table_layout.h"

namespace feedline {

/// The parsed table of a `FileList`.
struct FileTable {
  /// Parses the table, whose file has the given `name`. Throws ConfigError with the line number, or
  /// DataError for damaged compression.
  FileTable(std::string_view bytes, std::string_view name, const FileListOptions& options,
            const IsFile& is_file);

  /// Appends an empty field for each of a row's values, other than its files and its label. Throws
  /// ConfigError if `sample` has one of their names already.
  void add_fields(Sample& sample) const;
  /// Puts a row's values into the fields that `add_fields` appended. It goes by position, since
  /// looking up each name would take quadratic time.
  void fill_fields(int64_t row, Sample& sample) const;
  /// Remembers a column that nothing reads as a time, if its name suggests that it is one.
  void note_unused_time(std::string_view column);
  /// Returns a row's value in one of `column_names`, in any case, or nothing for another name.
  std::optional<Value> cell(std::string_view column, int64_t row) const;
  std::vector<std::string> column_names() const;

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
  /// One for each row, or none if all rows are whole files.
  std::vector<AudioSegment> segments;
  /// A column such as "offset", "start" or "end" that nothing reads as a time, or "".
  std::string unused_time;
  std::vector<std::string> warnings;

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

  // The rest is only for JSON Lines.
  bool is_json = false;
  JsonColumns json;
  Named<size_t> json_fields;  ///< The column in `json` of each field.
  /// The list of texts that makes the field `joined_field`, if there is such a field.
  std::optional<size_t> joined_texts;
  std::string joined_field;
  /// The field for `paths`, if their key names one.
  std::string path_field;
  /// The paths of any further files of each row, by field.
  Named<StringTable> other_files;
  /// Whether the files are audio whatever their extension.
  bool is_audio = false;
  /// Whether the table is the metadata of a Hugging Face folder.
  bool is_hugging_face = false;

 private:
  void read_delimited(std::string_view text, const FileListOptions& options, const IsFile& is_file);
  bool has_joined_field() const { return joined_texts && !joined_field.empty(); }
  Field joined(int64_t row) const;
};

/// Checks a path from the given line of a table, and adds it with its suffix. Throws ConfigError.
void add_listed_path(StringTable& paths, std::string_view path, std::string_view suffix,
                     int64_t line);

}  // namespace feedline
