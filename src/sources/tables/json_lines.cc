#include "sources/tables/json_lines.h"

#include <algorithm>
#include <cmath>
#include <new>

#include "core/fail.h"
#include "core/text.h"
#include "core/threads/interrupt.h"

namespace feedline {
namespace {

constexpr size_t kMaxLineBytes = 1 << 24;
constexpr std::string_view kOneObjectForEachLine =
    "a table needs one JSON object on each line. For COCO's annotations, use Coco";

// The parser has no infinite numbers, so this arbitrary one stands for Infinity.
constexpr double kInfinityMark = 1.7171717171717171e308;

// Returns whether `text` starts with an escape from \uD000 on whose second digit is in `digits`.
bool starts_with_surrogate(std::string_view text, std::string_view digits) {
  return text.size() >= 6 && (text.starts_with("\\ud") || text.starts_with("\\uD")) &&
         digits.find(text[3]) != digits.npos;
}

// These two move one token from `text` to `mended`.

void mend_string(std::string_view& text, std::string& mended) {
  constexpr std::string_view kHigh = "89abAB";
  constexpr std::string_view kLow = "cdefCDEF";
  const auto move = [&](size_t count) {
    mended += text.substr(0, count);
    text.remove_prefix(std::min(count, text.size()));
  };
  move(1);
  while (!text.empty() && text[0] != '"') {
    const bool is_high = starts_with_surrogate(text, kHigh);
    if (is_high && starts_with_surrogate(text.substr(6), kLow)) {
      move(12);
    } else if (is_high || starts_with_surrogate(text, kLow)) {
      mended += "\\ufffd";
      text.remove_prefix(6);
    } else {
      move(text[0] == '\\' ? 2 : 1);
    }
  }
  move(1);
}

void mend_word(std::string_view& text, std::string& mended) {
  const std::string_view word =
      text.substr(0, std::max<size_t>(text.find_first_of("\"{}[],: \t"), 1));
  text.remove_prefix(word.size());
  const std::string_view bare = word.substr(word.starts_with('-') ? 1 : 0);
  const bool is_integer =
      !bare.empty() && bare[0] != '0' && std::ranges::all_of(bare, is_ascii_digit);
  if (word == "NaN") {
    mended += "null";
  } else if (bare == "Infinity") {
    mended += fmt::to_string(word == bare ? kInfinityMark : -kInfinityMark);
  } else if (is_integer && !parse_number<int64_t>(word) && !parse_number<uint64_t>(word)) {
    mended += fmt::format(R"("{}")", word);
  } else {
    mended += word;
  }
}

std::string mended_line(std::string_view text) {
  std::string mended;
  while (!text.empty()) text[0] == '"' ? mend_string(text, mended) : mend_word(text, mended);
  return mended;
}

}  // namespace

double json_number(JsonValue value) {
  const double number = value.get_double().value_unsafe();
  return std::abs(number) == kInfinityMark ? std::copysign(HUGE_VAL, number) : number;
}

std::optional<JsonValue> JsonRow::find(std::string_view key) const {
  JsonValue within = object;
  while (true) {
    JsonValue found;
    if (within[key].get(found) == simdjson::SUCCESS) {
      return found.is_null() ? std::nullopt : std::optional(found);
    }
    const size_t dot = key.find('.');
    if (dot == key.npos || within[key.substr(0, dot)].get(found) != simdjson::SUCCESS) {
      return std::nullopt;
    }
    // A list of one object, such as a cut's supervisions, stands for that object.
    const bool is_single = found.is_array() && found.get_array().value_unsafe().size() == 1;
    within = is_single ? found.at(0).value_unsafe() : found;
    key.remove_prefix(dot + 1);
  }
}

std::optional<double> JsonRow::number(std::string_view key) const {
  const std::optional<JsonValue> value = find(key);
  if (!value) return std::nullopt;
  if (!value->is_number()) refuse(key, *value, "a number");
  return json_number(*value);
}

std::string_view JsonRow::text(std::string_view key) const {
  const std::optional<JsonValue> value = find(key);
  if (value && !value->is_string()) refuse(key, *value, "a string");
  const std::string_view found = value ? value->get_string().value_unsafe() : "";
  if (found.empty()) fail<ConfigError>(R"(line {} has no "{}")", line, key);
  return found;
}

void JsonRow::refuse(std::string_view key, JsonValue value, std::string_view expected) const {
  fail<ConfigError>(R"(line {} has {} for "{}", which must be {})", line,
                    excerpt(simdjson::minify(value), 80), key, expected);
}

void JsonLineReader::add(std::string_view piece) {
  size_t feed = piece.find('\n');
  for (size_t start = 0; start < piece.size();) {
    if (feed < start) feed = piece.find('\n', start);
    const size_t end = std::min({feed, piece.substr(0, feed).find('\r', start), piece.size()});
    if (pending_.size() + (end - start) > kMaxLineBytes) {
      fail<ConfigError>("line {} has over {} bytes, which is the limit; {}", line_, kMaxLineBytes,
                        kOneObjectForEachLine);
    }
    pending_ += piece.substr(start, end - start);
    if (end == piece.size()) break;
    const bool ends_pair = follows_return_ && end == feed && pending_.empty();
    follows_return_ = end != feed;
    if (!ends_pair) end_line();
    start = end + 1;
  }
}

void JsonLineReader::end_line() {
  if (line_ % 1024 == 0) check_interrupt();
  const size_t size = pending_.size();
  pending_.append(simdjson::SIMDJSON_PADDING, ' ');
  // This also drops the byte-order marks of files that were joined.
  const std::string_view text = trim(std::string_view(pending_).substr(0, size));
  if (text.starts_with('#') || text.starts_with("//")) {
    ++comments_;
  } else if (!text.empty()) {
    JsonRow row{.line = line_, .bytes = text.size()};
    simdjson::error_code error = parser_.parse(text.data(), text.size(), false).get(row.object);
    if (error != simdjson::SUCCESS) error = parser_.parse(mended_line(text)).get(row.object);
    if (error != simdjson::SUCCESS || !row.object.is_object()) refuse_line(text, error);
    visit_(row);
  }
  pending_.clear();
  ++line_;
}

void JsonLineReader::refuse_line(std::string_view text, simdjson::error_code error) const {
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  if (error == simdjson::UTF8_ERROR) {
    fail<ConfigError>(R"(line {} is not UTF-8; save it so, or pass encoding="cp1252" or the like)",
                      line_);
  }
  std::string_view cause = "check its quotes, commas and brackets";
  if (!text.starts_with('{') || text == "{") {
    cause = kOneObjectForEachLine;
  } else if (text.ends_with(',')) {
    cause = "it ends with a comma";
  } else if (!text.ends_with('}')) {
    cause = "it is cut off, or goes on after the object";
  } else if (text.starts_with("{'")) {
    cause = "JSON needs double quotes, as json.dumps writes them";
  } else if (error == simdjson::NUMBER_ERROR) {
    cause = "a number is malformed, or too large for a float64";
  } else if (error == simdjson::STRING_ERROR) {
    cause = R"(it has a bad escape; in a path, write / for \)";
  } else if (error == simdjson::UNESCAPED_CHARS) {
    cause = "a string has a tab or another control character that is not escaped";
  }
  fail<ConfigError>("line {} is no JSON object: {}; {}", line_, excerpt(text, 80), cause);
}

}  // namespace feedline
