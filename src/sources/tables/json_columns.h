#pragma once

#include <array>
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

/// Returns whether `name` is `key`, or a key within it such as "key.inner".
bool is_within(std::string_view name, std::string_view key);

/// The values of JSON Lines, with a column for each key. The keys of a nested object, or of a list
/// of objects, are columns such as "objects.bbox". A row takes about as much memory as its values.
class JsonColumns {
 public:
  /// A column with several types of numbers takes the last of them in this order.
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
    bool is_blank = false;  ///< Whether all rows have an empty list, so that none shows the type.

    bool is_json_text() const { return !irregularity.empty() || !conflict.empty(); }
    bool is_list() const { return rank > 0 && !is_json_text(); }
  };

  /// Keeps the key `name`, and those within it, from being stored. Call it before `add`.
  void leave_out(std::string name) { left_out_.push_back(std::move(name)); }
  /// States that only the keys `names`, and those within them, must be stored. Any other key that
  /// passes a limit then gets no column, and causes no error. Call it before `add`.
  void require_only(std::vector<std::string> names) { required_ = std::move(names); }
  /// Stores a row. Throws ConfigError with the line number.
  void add(const JsonRow& row);
  /// Settles the columns' types, once all rows are added.
  void finish();
  /// Makes a column of integers give floats.
  void widen_to_floats(size_t column);
  /// Gives a blank column a type, and a shape for the items of its lists.
  void assume_items(size_t column, Type type, const Shape& item_shape);

  const std::vector<Column>& columns() const { return columns_; }
  /// Returns a cell. Where a value is missing, that is NaN, "" or an empty list.
  Field field(size_t column, int64_t row) const;
  /// Returns the cells of several columns, for which it reads the row only once.
  std::vector<Field> fields(const Named<size_t>& columns, int64_t row) const;

 private:
  class RowWriter;

  /// What the rows so far have shown of a key.
  struct Key {
    Column column;
    uint32_t number = 0;
    std::map<std::string, Key*, std::less<>> children = {};
    bool is_left_out = false;
    bool is_required = true;
    bool is_dropped = false;  ///< Whether it is not required, and has passed a limit.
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
  std::optional<std::vector<std::string>> required_;
  Key root_;
  Key surplus_{.column = {},
               .is_left_out = true};  ///< Stands for each key that there is no room for.
  /// The numbers of required keys, of other outermost keys, and of the rest. Each has the limit to
  /// itself, so that a large map crowds out no key beside it.
  std::array<size_t, 3> key_counts_{};
  std::map<std::string, Key> keys_;
  std::vector<int64_t> lines_;
  std::vector<Column> columns_;
  std::vector<uint32_t> numbers_;  ///< The number that stands for each column in `rows_`.
  StringTable rows_;               ///< In Protocol Buffers' encoding.
};

}  // namespace feedline
