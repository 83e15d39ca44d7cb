#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "feedline/value.h"

namespace feedline {

/// How deep lists and dicts may be nested in a spec or a state.
inline constexpr int kMaxNesting = 64;

/// Formats a value as Python would print it.
std::string literal(const Value& value);
/// Formats a value like `literal`, but redacted and cut short for a message.
std::string brief(const Value& value);

/// Returns "did you mean ...?" if one of `known` is close to `given`, and otherwise lists them.
std::string suggest(std::string_view given, std::span<const std::string_view> known);

template <typename T>
Value to_list(const std::vector<T>& items) {
  return List(items.begin(), items.end());
}

/// Reads and checks named arguments. Each error names the owner, the argument, what is expected and
/// the value given. A missing argument reads as null.
class Args {
 public:
  Args(std::string owner, Value values);

  const std::string& owner() const { return owner_; }
  const Value& values() const { return values_; }
  const Value& operator[](std::string_view name) const;
  bool has(std::string_view name) const { return !(*this)[name].is_null(); }

  /// Throws ConfigError if there is an argument with any other name.
  void allow(std::span<const std::string_view> names) const;
  void allow(std::initializer_list<std::string_view> names) const { allow(std::span(names)); }

  bool boolean(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t min, int64_t max = INT64_MAX) const;
  double number(std::string_view name, double min, double max) const;
  const std::string& text(std::string_view name) const;
  const List& list(std::string_view name) const;

  // These accept one item or a list of items.
  std::vector<int64_t> integers(std::string_view name) const;
  std::vector<double> numbers(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;

  /// Returns the value that `options` pairs with the argument's text, in any letter case.
  template <typename T>
  T choice(std::string_view name,
           std::initializer_list<std::pair<std::string_view, T>> options) const {
    std::vector<std::string_view> words;
    for (const auto& option : options) words.push_back(option.first);
    return options.begin()[pick(name, words)].second;
  }

  /// Throws "<owner>: <name> must be <expected>, got <value>".
  [[noreturn]] void reject(std::string_view name, std::string_view expected) const;

 private:
  size_t pick(std::string_view name, std::span<const std::string_view> words) const;
  std::span<const Value> items(std::string_view name) const;

  std::string owner_;
  Value values_;
};

}  // namespace feedline
