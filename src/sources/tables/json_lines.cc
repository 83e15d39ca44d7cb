#include "sources/tables/json_lines.h"

#include <algorithm>
#include <new>

#include "core/fail.h"
#include "core/text.h"
#include "core/threads/interrupt.h"

namespace feedline {
namespace {

constexpr size_t kMaxLineBytes = 1 << 24;
constexpr std::string_view kOneObjectForEachLine =
    "a table needs one JSON object on each line. For COCO's annotations, use Coco";

std::string with_null_for_nan(std::string_view text) {
  std::string mended;
  bool is_in_string = false;
  while (!text.empty()) {
    const bool is_nan = !is_in_string && text.starts_with("NaN");
    const std::string_view token = text.substr(0, is_nan ? 3 : text[0] == '\\' ? 2 : 1);
    if (token == "\"") is_in_string = !is_in_string;
    mended += is_nan ? "null" : token;
    text.remove_prefix(token.size());
  }
  return mended;
}

}  // namespace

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
  return value->get_double().value_unsafe();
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
    if (error != simdjson::SUCCESS) error = parser_.parse(with_null_for_nan(text)).get(row.object);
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
  } else if (text.find("Infinity") != text.npos && error != simdjson::STRING_ERROR) {
    cause = "JSON has no Infinity; write null in its place";
  } else if (error == simdjson::NUMBER_ERROR) {
    cause = "a number is malformed, or has over 64 bits";
  } else if (error == simdjson::STRING_ERROR) {
    cause =
        R"(it has half of a pair such as \ud83d\ude00, or a bad escape; in a path, write / for \)";
  } else if (error == simdjson::UNESCAPED_CHARS) {
    cause = "a string has a tab or another control character that is not escaped";
  }
  fail<ConfigError>("line {} is no JSON object: {}; {}", line_, excerpt(text, 80), cause);
}

}  // namespace feedline
