#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "feedline/array.h"
#include "feedline/value.h"

namespace feedline {

/// A table's column of labels: integers, other numbers, or the names of classes.
class Labels {
 public:
  void add(std::string text, int64_t line);
  /// Decides which they are. `classes` may be empty. Throws ConfigError with the line.
  void resolve(std::vector<std::string> classes, std::vector<std::string>& warnings);

  const std::vector<std::string>& classes() const { return classes_; }
  Value value(int64_t row) const { return values_[codes_[row]]; }
  /// An int64 or a float32.
  Array array(int64_t row) const;
  uint64_t fingerprint() const;

 private:
  struct Distinct {
    std::string text;
    int64_t line;
  };

  bool read_numbers();
  void refuse_thousands() const;
  void find_classes(std::vector<std::string>& warnings);
  void number_by_classes();

  std::unordered_map<std::string, uint32_t> code_of_;
  std::vector<Distinct> distinct_;
  std::vector<uint32_t> codes_;  ///< Each row's place in `distinct_` and `values_`.
  List values_;
  std::vector<std::string> classes_;
};

}  // namespace feedline
