#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace feedline::example {

/// Makes an Example message, with its features in the order in which they are added.
class Writer {
 public:
  void add_strings(std::string_view key, std::span<const std::string_view> strings);
  void add_integers(std::string_view key, std::span<const int64_t> numbers);
  void add_floats(std::string_view key, std::span<const float> numbers);

  void add_string(std::string_view key, std::string_view string) { add_strings(key, {&string, 1}); }
  void add_integer(std::string_view key, int64_t number) { add_integers(key, {&number, 1}); }

  /// Returns the message. Throws DataError if it is too large for a record.
  std::string finish() const;

 private:
  std::string features_;
};

}  // namespace feedline::example
