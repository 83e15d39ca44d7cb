#pragma once

#include <string_view>
#include <vector>

#include "sources/records/example.h"

namespace feedline {

/// The features of one Example, by key. They point into the record. The methods throw DataError for
/// a feature that is missing, or of another type.
class Features {
 public:
  explicit Features(std::string_view record);

  bool has(std::string_view key) const;
  std::vector<std::string_view> strings(std::string_view key) const;
  std::vector<int64_t> integers(std::string_view key) const;
  // These two require the feature to have exactly one value.
  std::string_view string(std::string_view key) const;
  int64_t integer(std::string_view key) const;

  /// Returns a feature that has `count` values, or any number of them if `count` is negative.
  const example::Entry& entry(std::string_view key, example::Type type, int64_t count = -1) const;

 private:
  std::vector<example::Entry> entries_;
};

}  // namespace feedline
