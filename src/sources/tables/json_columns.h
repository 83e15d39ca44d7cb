#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "feedline/sample.h"
#include "feedline/value.h"
#include "sources/string_table.h"

namespace feedline {

struct JsonRow;

/// The values of JSON Lines, with a column for each key. The keys of a nested object, or of a list
/// of objects, are columns such as "objects.bbox". A row takes about as much memory as its values.
class JsonColumns {
 public:
  /// The numbers are in the order in which a column widens.
  enum class Type : uint8_t { kNone, kBool, kInt, kUnsigned, kFloat, kText };

  struct Column {
    std::string name;
    Type type = Type::kNone;
    int rank = 0;  ///< How many lists lie around the values.
    /// If this is not empty, it says why the values make no array, and a cell is their JSON text.
    std::string irregularity = {};
    /// If this is not empty, it says which rows disagree on the type.
    std::string conflict = {};
    /// The first line where a value is missing or null, or 0. A missing list does not count.
    int64_t gap_line = 0;
    Shape item_shape = {};  ///< The shape of the first item found in the outermost list.
  };

  /// Keeps the key `name`, and those within it, from being stored. Call it before `add`.
  void leave_out(std::string name) { left_out_.push_back(std::move(name)); }
  /// Stores a row. Throws ConfigError with the line number.
  void add(const JsonRow& row);
  /// Settles the columns' types, once all rows are added.
  void finish();

  const std::vector<Column>& columns() const { return columns_; }
  /// Returns a cell. Where a value is missing, that is NaN, "" or an empty list.
  Field field(size_t column, int64_t row) const;

 private:
  class RowWriter;

  /// What the rows so far have shown of a key.
  struct Key {
    Column column;
    uint32_t number = 0;
    std::map<std::string, Key*, std::less<>> children = {};
    bool is_left_out = false;
    bool has_negatives = false;
    /// The first line with an integer that a float64 would round.
    int64_t long_integer_line = 0;
    int64_t typed_line = 0;  ///< The first line that has a number, a string or a boolean.
    int64_t last_row = -1;   ///< The last row that has a value.
    int64_t skipped_row = -1;
    /// For each depth of lists, the first line with a null there.
    std::map<int, int64_t> null_lines = {};
    int typed_rank = 0;
  };

  void settle(Key& key) const;

  std::vector<std::string> left_out_;
  Key root_;
  std::map<std::string, Key> keys_;
  std::vector<int64_t> lines_;
  std::vector<Column> columns_;
  std::vector<uint32_t> numbers_;  ///< The number that stands for each column in `rows_`.
  StringTable rows_;               ///< In Protocol Buffers' encoding.
};

}  // namespace feedline
