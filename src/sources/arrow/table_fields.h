#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "feedline/sample.h"
#include "sources/arrow/cell.h"
#include "sources/arrow/table_options.h"

namespace feedline::arrow {

/// Reads a leaf column's cell in one row.
using RowCells = std::function<Cell(int64_t leaf)>;

/// A field of a table's samples: a leaf column, or the two that hold a file's bytes and its path.
struct TableField {
  enum class Type : uint8_t { kNumber, kText, kBytes, kFile, kNull };

  /// Reads an entry of the "fields" that python/feedline/sources/_tables_schema.py describes.
  explicit TableField(const Value& description);

  /// Converts a cell, or returns nothing if it has a null, or lists that make no array.
  std::optional<Field> convert(const Cell& cell) const;
  /// Throws the DataError that says why `convert` returns nothing.
  [[noreturn]] void refuse(const Cell& cell) const;
  /// Returns the field without content, or nothing if its kind depends on the content. Its array
  /// counts against `bytes_left`, and there is no result if that does not suffice.
  std::optional<Field> outline(int64_t& bytes_left) const;
  /// Returns whether the column has the type null. Samples have no such field.
  bool is_always_null() const { return type == Type::kNull && lengths.empty(); }

  std::string name;
  Type type;
  DType dtype;
  /// The length of each list around the values, or -1 where it varies.
  Shape lengths;
  /// The stored shape of a tensor that takes the place of the innermost list, or nothing.
  Shape tensor_shape;
  /// For each of the tensor's axes, the stored axis that it is. It is empty if they are the same.
  Shape permutation;
  /// Describes the type, the shape and any unit of time, so that files can be compared.
  std::string type_name;
  /// The names of a `ClassLabel`.
  std::vector<std::string> classes;
  /// Set if the field is the label, and the user's classes give its names their numbers.
  std::shared_ptr<const ClassNumbers> class_numbers;
  int64_t leaf;
  int64_t path_leaf;  ///< Only a file has one.
};

/// One field of a row as the table has it. A file may still have to be read from its path.
struct StoredField {
  Cell cell;
  /// For each file of the cell, its path if the table lacks its bytes, and otherwise "". It is
  /// empty if the table has all the bytes.
  std::vector<std::string> paths = {};

  static StoredField read(const TableField& field, const RowCells& cells);
  /// Returns the cell, with the files that `read_path` gives for `paths`.
  Cell with_files(const std::function<Array(const std::string&)>& read_path) &&;
};

/// The fields and classes of a table, as python/feedline/sources/_tables_schema.py describes them.
struct TableSchema {
  explicit TableSchema(const Value& description);

  /// Makes the label count in the order of the user's classes, if there are any. Throws ConfigError
  /// if they do not fit the table's.
  void use_classes(const TableOptions& options);

  /// Returns how the fields or classes differ from those of the file `other_path` and what to do
  /// about it, or "".
  std::string difference(const TableSchema& other, const std::string& other_path) const;
  std::optional<Sample> outline() const;
  const TableField* find(std::string_view name) const;
  /// Returns the class names of the source.
  std::vector<std::string> classes() const;
  /// Returns a sample with `convert(i)` for each field number `i` that samples have.
  Sample make_sample(const std::function<Field(size_t)>& convert) const;

  std::vector<TableField> fields;
  Sample names;       ///< The fields that samples have, without values.
  std::string label;  ///< The field whose classes are the source's, or "".
  std::vector<std::string> warnings;
};

/// Finds and reads the files that the cells of one table name.
class ListedFiles {
 public:
  /// Relative paths start at `root`, or at the table's folder if that is "".
  ListedFiles(std::string table, const std::string& root);

  // These two take a path as a cell has it. They throw DataError if a remote table names a local
  // file, unless a root was given.

  /// Returns the file's full path or URL, without credentials.
  std::string name(const std::string& path) const;
  /// Returns what `file_stamp` does.
  std::optional<uint64_t> stamp(const std::string& path) const;

  /// Returns the cell with its files. Throws DataError if one cannot be read.
  Cell complete(StoredField stored) const;
  /// Returns the field with its files. Throws DataError if the sample is bad.
  Field to_field(const TableField& field, StoredField stored) const;

 private:
  Array read(const std::string& path) const;
  /// Returns whether the user did not choose this URL's host.
  bool is_foreign(const std::string& url) const;

  std::string table_;
  std::string root_;
  bool may_be_local_;
};

}  // namespace feedline::arrow
