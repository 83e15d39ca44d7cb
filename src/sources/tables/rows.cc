#include "sources/tables/rows.h"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <memory>

#include "core/fail.h"
#include "core/text.h"

namespace feedline {
namespace {

constexpr size_t kMaxColumns = 1 << 14;
constexpr size_t kMaxCellBytes = 1 << 24;

[[noreturn]] void refuse_long_cell(int64_t line, std::string_view start) {
  fail<ConfigError>(
      R"(line {} has a cell of over {} bytes, which is the limit: "{}"; check its quotes, and keep )"
      "large values in files",
      line, kMaxCellBytes, excerpt(start, 40));
}

std::string stated_encoding(std::string_view bytes, const std::string& otherwise) {
  using namespace std::string_view_literals;
  // The mark of UTF-32 starts as that of UTF-16 does, so it comes first.
  constexpr std::array<std::pair<std::string_view, const char*>, 5> kMarks{
      {{"\xff\xfe\0\0"sv, "utf-32le"},
       {"\0\0\xfe\xff"sv, "utf-32be"},
       {"\xff\xfe", "utf-16le"},
       {"\xfe\xff", "utf-16be"},
       {"\xef\xbb\xbf", "utf-8"}}};
  for (const auto& [mark, encoding] : kMarks) {
    if (bytes.starts_with(mark)) return encoding;
  }
  return otherwise;
}

[[noreturn]] void refuse_open_quote(int64_t line) {
  fail<ConfigError>(
      "line {} has a quote that is not closed; if quotes are part of the text, pass quoting=False",
      line);
}

std::string unquote(std::string_view cell) {
  cell = trim(cell);
  const bool is_quoted = cell.size() >= 2 && cell.front() == '"' && cell.back() == '"';
  return std::string(is_quoted ? trim(cell.substr(1, cell.size() - 2)) : cell);
}

iconv_t open_converter(const std::string& encoding) {
  // Python's names, such as "utf-8-sig" and "latin-1", are iconv's with more punctuation.
  std::string bare = lower_case(encoding);
  std::erase_if(bare, [](char c) { return c == '-' || c == '_'; });
  for (const std::string& name : {encoding, bare == "utf8sig" ? "utf8" : bare}) {
    const iconv_t opened = iconv_open("UTF-8", name.c_str());
    if (reinterpret_cast<intptr_t>(opened) != -1) return opened;
  }
  fail<ConfigError>(R"(encoding must be like "utf-16", "cp1252" or "latin1", got "{}")", encoding);
}

}  // namespace

bool is_code(std::string_view cell) {
  return cell.size() > 1 && cell.find_first_not_of("0123456789") == std::string_view::npos &&
         (cell[0] == '0' || !parse_number<int64_t>(cell));
}

std::string decode_text(std::string_view bytes, const std::string& encoding,
                        std::string_view format) {
  const std::string stated = stated_encoding(bytes, encoding);
  const std::unique_ptr<void, int (*)(iconv_t)> converter(open_converter(stated), iconv_close);
  std::string text;
  text.reserve(bytes.size());
  char* in = const_cast<char*>(bytes.begin());
  size_t left = bytes.size();
  for (bool valid = true; valid && left > 0;) {
    std::array<char, 4096> piece;
    char* out = piece.data();
    size_t room = piece.size();
    valid = iconv(converter.get(), &in, &left, &out, &room) != SIZE_MAX || errno == E2BIG;
    text.append(piece.data(), out);
  }
  if (const size_t null = text.find('\0'); left > 0 || null != std::string::npos) {
    fail<ConfigError>(
        R"(line {} is not {} text; save it as {} in UTF-8, or pass encoding="{}" or the like)",
        std::ranges::count(text.substr(0, null), '\n') + 1, stated, format,
        bytes.find('\0') == std::string_view::npos ? "cp1252" : "utf-16");
  }
  if (text.starts_with("\ufeff")) text.erase(0, 3);
  return text;
}

bool RowReader::next(Row& row) {
  row.cells.clear();
  while (row.cells.empty() && !rest_.empty()) {
    row.line = line_;
    const size_t start = rest_.find_first_not_of(' ');
    row.starts_with_hash = start != std::string_view::npos && rest_[start] == '#';
    if (delimiter_ == kLastSpace) {
      const std::string_view line = trim(take_until(kWholeLine));
      const size_t space = line.find_last_of(" \t");
      row.cells.push_back(unquote(line.substr(0, space)));
      if (space != std::string_view::npos) row.cells.push_back(unquote(line.substr(space)));
    } else {
      row.cells.push_back(read_cell());
      while (delimiter_ != kWholeLine && rest_.starts_with(delimiter_)) {
        if (row.cells.size() == kMaxColumns) {
          fail<ConfigError>("line {} has over {} cells", row.line, kMaxColumns);
        }
        rest_.remove_prefix(1);
        row.cells.push_back(read_cell());
      }
    }
    if (rest_.starts_with('\r')) rest_.remove_prefix(1);
    if (rest_.starts_with('\n')) rest_.remove_prefix(1);
    ++line_;
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
  }
  return !row.cells.empty();
}

std::string RowReader::read_cell() {
  while (rest_.starts_with(' ')) rest_.remove_prefix(1);
  if (!quoting_ || !rest_.starts_with('"')) return std::string(trim(take_until(delimiter_)));
  const int64_t first_line = line_;
  const char* start = rest_.begin();
  const std::string cell = read_quoted();
  const bool goes_on = !trim(take_until(delimiter_)).empty();
  // Two stray quotes would swallow the rows between them. Nobody types a tab into a cell.
  const bool holds_rows = goes_on || (delimiter_ == '\t' && cell.find('\t') != std::string::npos);
  if (line_ > first_line && holds_rows) refuse_open_quote(first_line);
  return std::string(trim(goes_on ? std::string_view(start, rest_.begin()) : cell));
}

std::string RowReader::read_quoted() {
  const std::string_view start = rest_.substr(1);
  std::string cell;
  while (true) {
    const size_t close = rest_.find('"', 1);
    if (close == std::string_view::npos) refuse_open_quote(line_);
    if (cell.size() + close - 1 > kMaxCellBytes) refuse_long_cell(line_, start);
    cell += rest_.substr(1, close - 1);
    rest_.remove_prefix(close + 1);
    if (!rest_.starts_with('"')) break;
    cell += '"';
  }
  line_ += std::max(std::ranges::count(cell, '\n'), std::ranges::count(cell, '\r'));
  return cell;
}

std::string_view RowReader::take_until(char delimiter) {
  const auto ends = [&](char c) { return c == delimiter || c == '\n' || c == '\r'; };
  const std::string_view allowed = rest_.substr(0, kMaxCellBytes + 1);
  const std::string_view taken(allowed.begin(), std::ranges::find_if(allowed, ends));
  if (taken.size() > kMaxCellBytes) refuse_long_cell(line_, taken);
  rest_.remove_prefix(taken.size());
  return taken;
}

}  // namespace feedline
