#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/message.h"
#include "feedline/array.h"

namespace feedline {

inline std::string_view as_text(const Array& bytes) {
  return {bytes.data<char>(), bytes.byte_size()};
}

/// Returns `part`, which must lie within `whole`, as an array over the same memory.
inline Array slice_bytes(const Array& whole, std::string_view part) {
  char* start = whole.data<char>() + (part.begin() - as_text(whole).begin());
  return {DType::kUint8, {std::ssize(part)}, {whole.memory(), start}};
}

// These know only ASCII, unlike the functions of <cctype>, which depend on the locale.
inline bool is_ascii_lower(char letter) { return letter >= 'a' && letter <= 'z'; }
inline bool is_ascii_upper(char letter) { return letter >= 'A' && letter <= 'Z'; }
inline bool is_ascii_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Converts ASCII letters to lower case, whatever the locale.
inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (is_ascii_upper(letter)) letter += 'a' - 'A';
  }
  return lower;
}

/// Returns a file name's extension in lower case, without the dot.
inline std::string extension_of(std::string_view name) {
  const size_t dot = name.rfind('.');
  return dot == std::string_view::npos ? "" : lower_case(name.substr(dot + 1));
}

/// Removes white space from both ends, including the Unicode kinds that come with pasted text.
inline std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpaces[]{" ", "\t", "\r", "\n", "\u00a0", "\u200b", "\ufeff"};
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

/// Parses a number. Returns nothing unless all of `text` is that number.
template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

template <typename Words>
bool is_one_of(std::string_view word, const Words& words) {
  return std::ranges::find(words, word) != std::ranges::end(words);
}

/// Returns the start of `text` for a message, with "..." at the end if there is more.
inline std::string excerpt(std::string_view text, size_t most = 200) {
  if (text.size() <= most) return std::string(text);
  std::string shown = redacted(text);  // A URL that is cut short may not be recognized later.
  if (shown.size() <= most) return shown;
  while (most > 0 && (shown[most] & 0xC0) == 0x80) --most;  // Keeps a UTF-8 character whole.
  return shown.substr(0, most) + "...";
}

/// Returns the first few names, quoted and joined for a message.
inline std::string first_few(const std::vector<std::string>& names, size_t most = 5) {
  if (names.empty()) return "none";
  std::vector<std::string> shown;
  for (const std::string& name : std::span(names).first(std::min(names.size(), most))) {
    shown.push_back(excerpt(name));
  }
  return fmt::format("\"{}\"{}", fmt::join(shown, "\", \""),
                     names.size() > most ? fmt::format(" and {} more", names.size() - most) : "");
}

/// Splits `text` at each separator, and keeps empty pieces.
inline std::vector<std::string_view> split_at(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> pieces;
  for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + separator.size());
  }
  pieces.push_back(text);
  return pieces;
}

}  // namespace feedline
