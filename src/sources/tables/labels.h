#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "feedline/array.h"
#include "feedline/value.h"

namespace feedline {

/// A table's column of labels: integers, other numbers, the names of classes, or lists of classes.
class Labels {
 public:
  /// `column` is the column's name in the header, if any. `is_guessed` is true if nothing says that
  /// it holds labels. `separator` is the option `label_separator`.
  Labels(std::string_view column, bool is_guessed, std::optional<std::string> separator)
      : column_(column), is_guessed_(is_guessed), separator_(std::move(separator)) {}

  bool are_lists() const { return separator_ && !separator_->empty(); }
  void add(std::string text, int64_t line);
  /// Adds a row with several labels, such as the items of a JSON list. It needs `are_lists`.
  void add_list(const std::vector<std::string_view>& labels, int64_t line);
  /// States that a point never marks thousands, as in JSON's numbers.
  void allow_three_decimals() { may_mark_thousands_ = false; }
  /// Makes all labels names if one of them is a code, such as "007".
  void keep_codes() { keeps_codes_ = true; }
  /// Decides what kind of labels they are, once all are added. `classes` may be empty. Throws
  /// ConfigError with the line number.
  void resolve(std::vector<std::string> classes, std::vector<std::string>& warnings);

  const std::vector<std::string>& classes() const { return classes_; }
  Value value(int64_t row) const;
  /// Returns a row's label as an int64 or a float32. A list becomes one float32 for each class.
  Array array(int64_t row) const;
  uint64_t fingerprint() const;

 private:
  struct Distinct {
    std::string text;
    int64_t line;
  };

  uint32_t code_for(const std::string& text, int64_t line);
  void refuse_two_flags() const;
  void refuse_wrong_guess() const;
  void refuse_lists() const;
  bool are_numbered_classes() const;
  bool read_numbers();
  void refuse_thousands() const;
  void refuse_odd_numbers() const;
  void refuse_mixed_accents() const;
  void find_classes(std::vector<std::string>& warnings);
  void number_by_classes();
  void count_list_classes();
  std::span<const uint32_t> list(int64_t row) const;

  std::string column_;
  bool is_guessed_;
  bool may_mark_thousands_ = true;
  bool keeps_codes_ = false;
  std::optional<std::string> separator_;
  std::unordered_map<std::string, uint32_t> code_of_;
  std::vector<Distinct> distinct_;
  std::vector<uint32_t> codes_;     ///< Each label's index in `distinct_` and `values_`.
  std::vector<int64_t> list_ends_;  ///< For lists, where each row ends in `codes_`.
  int64_t list_classes_ = 0;
  List values_;
  std::vector<std::string> classes_;
};

}  // namespace feedline
