#include "core/args.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "core/message.h"

namespace feedline {
namespace {

// Stops early once `out` is longer than `limit`.
void write_literal(const Value& value, size_t limit, std::string& out) {
  const char* separator = "";
  if (value.is_list()) {
    out += '[';
    for (const Value& item : value.as_list()) {
      if (out.size() > limit) return;
      out += std::exchange(separator, ", ");
      write_literal(item, limit, out);
    }
    out += ']';
  } else if (value.is_dict()) {
    out += '{';
    for (const auto& [key, item] : value.as_dict()) {
      if (out.size() > limit) return;
      out += fmt::format("{}\"{}\": ", std::exchange(separator, ", "), key);
      write_literal(item, limit, out);
    }
    out += '}';
  } else if (value.is_null()) {
    out += "None";
  } else if (value.is_bool()) {
    out += value.as_bool() ? "True" : "False";
  } else if (value.is_number() && !std::isfinite(value.as_number())) {
    out += fmt::to_string(value.as_number());
  } else {
    out += value.to_json();
  }
}

bool same_letter(char a, char b) {
  return std::tolower(static_cast<unsigned char>(a)) == std::tolower(static_cast<unsigned char>(b));
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (same_letter(letter, b[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string literal(const Value& value) {
  std::string out;
  write_literal(value, SIZE_MAX, out);
  return out;
}

std::string brief(const Value& value) {
  constexpr size_t kLimit = 80;
  std::string out;
  write_literal(value, kLimit, out);
  out = redacted(out);
  return out.size() > kLimit ? out.substr(0, kLimit) + "..." : out;
}

std::string suggest(std::string_view given, std::span<const std::string_view> known) {
  if (known.empty()) return "there are none";
  const std::string_view closest =
      *std::ranges::min_element(known, {}, [&](auto name) { return edit_distance(given, name); });
  if (edit_distance(given, closest) <= 2) return fmt::format("did you mean \"{}\"?", closest);
  return fmt::format("choose from {}", fmt::join(known, ", "));
}

Args::Args(std::string owner, Value values) : owner_(std::move(owner)), values_(std::move(values)) {
  if (!values_.is_dict()) fail<ConfigError>("{}: expected a dict, got {}", owner_, brief(values_));
}

const Value& Args::operator[](std::string_view name) const {
  static constinit const Value kNull;
  const Value* value = values_.find(name);
  return value != nullptr ? *value : kNull;
}

void Args::allow(std::span<const std::string_view> names) const {
  for (const auto& [name, value] : values_.as_dict()) {
    if (std::ranges::find(names, name) == names.end()) {
      fail<ConfigError>("{}: unknown argument \"{}\"; {}", owner_, name, suggest(name, names));
    }
  }
}

bool Args::boolean(std::string_view name) const {
  if (!(*this)[name].is_bool()) reject(name, "True or False");
  return (*this)[name].as_bool();
}

int64_t Args::integer(std::string_view name, int64_t min, int64_t max) const {
  const Value& value = (*this)[name];
  if (!value.is_int() || value.as_int() < min || value.as_int() > max) {
    reject(name, fmt::format("an integer from {} to {}", min,
                             max == INT64_MAX ? "2**63 - 1" : fmt::to_string(max)));
  }
  return value.as_int();
}

double Args::number(std::string_view name, double min, double max) const {
  const Value& value = (*this)[name];
  const bool valid = value.is_number() && value.as_number() >= min && value.as_number() <= max;
  if (!valid) reject(name, fmt::format("a number from {} to {}", min, max));
  return value.as_number();
}

const std::string& Args::text(std::string_view name) const {
  if (!(*this)[name].is_string()) reject(name, "a string");
  return (*this)[name].as_string();
}

const List& Args::list(std::string_view name) const {
  if (!(*this)[name].is_list()) reject(name, "a list");
  return (*this)[name].as_list();
}

std::vector<int64_t> Args::integers(std::string_view name) const {
  std::vector<int64_t> result;
  for (const Value& item : items(name)) {
    if (!item.is_int()) reject(name, "an integer or a list of integers");
    result.push_back(item.as_int());
  }
  return result;
}

std::vector<double> Args::numbers(std::string_view name) const {
  std::vector<double> result;
  for (const Value& item : items(name)) {
    if (!item.is_number() || !std::isfinite(item.as_number())) {
      reject(name, "a finite number or a list of them");
    }
    result.push_back(item.as_number());
  }
  return result;
}

std::vector<std::string> Args::texts(std::string_view name) const {
  std::vector<std::string> result;
  for (const Value& item : items(name)) {
    if (!item.is_string()) reject(name, "a string or a list of strings");
    result.push_back(item.as_string());
  }
  return result;
}

void Args::reject(std::string_view name, std::string_view expected) const {
  if (values_.find(name) == nullptr) {
    fail<ConfigError>("{}: {} is missing; it must be {}", owner_, name, expected);
  }
  fail<ConfigError>("{}: {} must be {}, got {}", owner_, name, expected, brief((*this)[name]));
}

size_t Args::pick(std::string_view name, std::span<const std::string_view> words) const {
  const Value& value = (*this)[name];
  for (size_t i = 0; value.is_string() && i < words.size(); ++i) {
    if (std::ranges::equal(value.as_string(), words[i], same_letter)) return i;
  }
  reject(name, fmt::format("one of \"{}\"", fmt::join(words, "\", \"")));
}

std::span<const Value> Args::items(std::string_view name) const {
  const Value& value = (*this)[name];
  if (value.is_list()) return value.as_list();
  return {&value, 1};
}

}  // namespace feedline
