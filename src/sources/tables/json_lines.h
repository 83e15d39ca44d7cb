#pragma once

#include <simdjson.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

// Reading JSON Lines: a text with one JSON object on each line.

namespace feedline {

using JsonValue = simdjson::dom::element;

/// Returns the value of a number. Unlike `get_double`, it gives a line's Infinity as such.
double json_number(JsonValue value);

struct JsonRow {
  JsonValue object;
  int64_t line = 0;  ///< The line number, from 1.
  size_t bytes = 0;  ///< The length of the line.

  /// Returns the value of a key, unless it is missing or null. "a.b" is also the key "b" within
  /// "a".
  std::optional<JsonValue> find(std::string_view key) const;
  // These throw ConfigError with the line number if the value is of another type.
  std::optional<double> number(std::string_view key) const;
  /// Also throws if the text is missing or empty.
  std::string_view text(std::string_view key) const;

  [[noreturn]] void refuse(std::string_view key, JsonValue value, std::string_view expected) const;
};

/// Takes a text in pieces of any size, and visits each row. Blank lines and comments are passed
/// over. It also takes what Python writes and the parser refuses: NaN counts as null, Infinity as a
/// number, an integer of over 64 bits as a string, and half of a surrogate pair as U+FFFD. Its
/// functions throw ConfigError with the line number.
class JsonLineReader {
 public:
  explicit JsonLineReader(std::function<void(const JsonRow&)> visit) : visit_(std::move(visit)) {}

  void add(std::string_view piece);
  void finish() { end_line(); }
  /// Returns how many lines started with # or //.
  int64_t comments() const { return comments_; }

 private:
  void end_line();
  [[noreturn]] void refuse_line(std::string_view text, simdjson::error_code error) const;

  std::function<void(const JsonRow&)> visit_;
  simdjson::dom::parser parser_;
  std::string pending_;
  int64_t line_ = 1;
  int64_t comments_ = 0;
  bool follows_return_ = false;
};

}  // namespace feedline
