#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "feedline/array.h"
#include "feedline/value.h"

namespace feedline::arrow {

/// What one row holds of one leaf column: a value, or lists of values to any depth.
struct Cell {
  /// A run of items at one depth.
  struct Items {
    int64_t count = 1;
    /// Where each list or string starts in the next depth's items, and where the last one ends. It
    /// is empty for numbers, and for lists that all have the length `width`.
    std::vector<int64_t> offsets = {};
    int64_t width = 0;
    /// Which items are null. It is empty if none is.
    std::vector<bool> nulls = {};

    int64_t start(int64_t item) const { return offsets.empty() ? item * width : offsets[item]; }
    bool is_null(int64_t item) const { return !nulls.empty() && nulls[item]; }
  };

  /// Makes a cell of one string, or a null.
  static Cell of_string(std::optional<Array> bytes);

  /// Returns whether the whole cell is null.
  bool is_null() const { return (lists.empty() ? leaves : lists.front()).is_null(0); }
  /// Returns whether a list is null, at any depth.
  bool has_null_list() const;
  /// Returns the lengths of the lists down to the first empty one, as NumPy would for nested lists,
  /// or nothing if lists at one depth differ in length.
  std::optional<Shape> shape() const;
  std::string_view string(int64_t leaf) const;
  /// Returns the cell as nested lists, with its nulls.
  Value to_value() const;

  /// The lists, from the outermost in.
  std::vector<Items> lists = {};
  Items leaves = {};
  /// The numbers, or the bytes of all strings.
  Array values = {};
};

}  // namespace feedline::arrow
