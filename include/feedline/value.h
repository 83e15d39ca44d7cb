#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "feedline/export.h"

namespace feedline {

class Value;
/// A JSON array.
using List = std::vector<Value>;
/// A JSON object. Its entries keep their order.
using Dict = std::vector<std::pair<std::string, Value>>;

/// An immutable JSON value: the form of arguments, specs, states and statistics.
class FEEDLINE_API Value {
 public:
  /// Makes null. The other constructors convert implicitly.
  Value() = default;
  Value(bool value) : data_(value) {}
  template <std::integral T>
  Value(T value) : data_(static_cast<int64_t>(value)) {}
  Value(double value) : data_(value) {}
  Value(const char* value) : data_(std::string(value)) {}
  Value(std::string value) : data_(std::move(value)) {}
  Value(List items);
  Value(Dict items);

  /// Parses JSON text. Throws ConfigError, with the line and column, if it is malformed.
  static Value parse(std::string_view json);
  /// Returns the value as compact JSON text.
  std::string to_json() const;

  /// Each of these tests for one type. An integer also counts as a number.
  bool is_null() const { return std::holds_alternative<std::monostate>(data_); }
  bool is_bool() const { return std::holds_alternative<bool>(data_); }
  bool is_int() const { return std::holds_alternative<int64_t>(data_); }
  bool is_number() const { return is_int() || std::holds_alternative<double>(data_); }
  bool is_string() const { return std::holds_alternative<std::string>(data_); }
  bool is_list() const { return std::holds_alternative<std::shared_ptr<const List>>(data_); }
  bool is_dict() const { return std::holds_alternative<std::shared_ptr<const Dict>>(data_); }

  // Each of these returns the value as that type, or throws ConfigError if it has another.
  bool as_bool() const;
  int64_t as_int() const;
  double as_number() const;
  const std::string& as_string() const;
  const List& as_list() const;
  const Dict& as_dict() const;

  /// Returns a dict's entry, or a null pointer if there is none.
  const Value* find(std::string_view key) const;
  /// Returns a dict's entry. Throws ConfigError if there is none.
  const Value& operator[](std::string_view key) const;

 private:
  std::variant<std::monostate, bool, int64_t, double, std::string, std::shared_ptr<const List>,
               std::shared_ptr<const Dict>>
      data_;
};

}  // namespace feedline
