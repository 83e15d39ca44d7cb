#include "core/message.h"

#include <algorithm>
#include <cstdint>

namespace feedline {
namespace {

// How far to look for the end of a login, which keeps the time linear in the length of the text.
constexpr size_t kLongestLogin = 4096;

bool is_ascii_alphanumeric(char letter) {
  const char lower = static_cast<char>(letter | 0x20);
  return (letter >= '0' && letter <= '9') || (lower >= 'a' && lower <= 'z');
}

// Returns the length of the "://" that `text` starts with, or 0. pathlib drops one slash, and JSON
// may escape both.
size_t scheme_separator(std::string_view text) {
  if (!text.starts_with(':')) return 0;
  const size_t length = std::min(text.find_first_not_of("/\\", 1), text.size());
  return length > 2 || text.starts_with(":/") ? length : 0;
}

// Returns the word that `text` ends with, in lower case.
std::string last_word(std::string_view text) {
  std::string word(std::find_if_not(text.rbegin(), text.rend(), is_ascii_alphanumeric).base(),
                   text.end());
  for (char& letter : word) letter = static_cast<char>(letter | 0x20);
  return word;
}

// Whether `text` starts with the name of a parameter and then "=" or "&".
bool starts_with_parameter(std::string_view text) {
  const auto end = std::ranges::find_if_not(text, [](char letter) {
    return is_ascii_alphanumeric(letter) ||
           std::string_view("_-.%[]").find(letter) != std::string_view::npos;
  });
  return end != text.begin() && end != text.end() && (*end == '=' || *end == '&');
}

bool ends_url(char letter) { return static_cast<unsigned char>(letter) <= ' ' || letter == '"'; }

// Returns the length of the query that `text` starts with, less the sentence's punctuation.
size_t query_length(std::string_view text) {
  const std::string_view word(text.begin(), std::ranges::find_if(text, ends_url));
  return word.find_last_not_of("'`.,:;)]}>") + 1;
}

struct ControlCharacter {
  size_t bytes = 0;  // 0 for any other character.
  unsigned code = 0;
};

// Recognizes the control characters of ASCII and Latin-1, and Unicode's controls for line breaks
// and text direction.
ControlCharacter control_character(std::string_view text) {
  const auto byte = [&](size_t at) { return at < text.size() ? uint8_t(text[at]) + 0U : 0U; };
  if (byte(0) < ' ' || byte(0) == 0x7f) return {1, byte(0)};
  if (byte(0) == 0xc2 && byte(1) >= 0x80 && byte(1) < 0xa0) return {2, byte(1)};
  if (byte(0) != 0xe2 || byte(1) >> 6 != 2 || byte(2) >> 6 != 2) return {};
  const unsigned code = 0x2000 | (byte(1) & 0x3f) << 6 | (byte(2) & 0x3f);
  const bool is_control = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return is_control ? ControlCharacter{3, code} : ControlCharacter{};
}

}  // namespace

size_t end_of_login(std::string_view scheme, std::string_view rest) {
  constexpr size_t kNone = std::string_view::npos;
  const std::string_view host = rest.substr(0, rest.find_first_of("/?"));
  const size_t colon = host.find(':');
  // Azure writes container@account.
  const bool is_azure = scheme == "az" || scheme.starts_with("abfs") || scheme.starts_with("wasb");
  if (is_azure && colon == kNone) return kNone;
  if (const size_t at = host.rfind('@'); at != kNone) return at;
  if (colon == kNone || host.starts_with('[') || host.starts_with("arn:")) return kNone;
  // If no port follows the colon, it starts a password with a slash in it, as many of Amazon's
  // have.
  const bool is_port = scheme != "s3" && host.find_first_not_of("0123456789", colon + 1) == kNone;
  return is_port ? kNone : rest.find('@');
}

// A URL may hold spaces and quotes, so its end is unknown. After the first URL, whatever looks like
// a query is therefore taken for one.
std::string redacted(std::string_view text) {
  std::string out;
  bool is_after_url = false;
  bool is_after_query = false;
  bool is_in_http_url = false;  // In an HTTP URL, a query needs no "=".
  while (!text.empty()) {
    const char letter = text.front();
    const std::string_view rest = text.substr(1);
    const size_t separator = scheme_separator(text);
    if (const std::string scheme = separator > 0 ? last_word(out) : ""; scheme.size() > 1) {
      out += text.substr(0, separator);
      text.remove_prefix(separator);
      std::string_view reach = text.substr(0, kLongestLogin);
      reach = reach.substr(0, reach.find("://"));
      for (size_t at = 0; (at = end_of_login(scheme, reach)) != std::string_view::npos;) {
        reach.remove_prefix(at + 1);
        text.remove_prefix(at + 1);
      }
      // A scheme alone, as in "s3:// needs s3fs", is no URL.
      is_after_url = is_after_url || (!text.empty() && !ends_url(text.front()));
      is_in_http_url = scheme == "http" || scheme == "https";
      continue;
    }
    const bool may_start_query =
        letter == '?' || letter == '#' || (letter == '&' && is_after_query);
    const bool is_bare_query =
        letter == '?' && is_in_http_url && !rest.empty() && is_ascii_alphanumeric(rest.front());
    if (is_after_url && may_start_query && (is_bare_query || starts_with_parameter(rest))) {
      text.remove_prefix(query_length(text));
      is_after_query = true;
      continue;
    }
    if (ends_url(letter)) is_in_http_url = false;
    out += letter;
    text = rest;
  }
  return out;
}

std::string printable(std::string_view text) {
  const std::string raw = redacted(text);
  std::string out;
  for (std::string_view rest = raw; !rest.empty();) {
    const auto [bytes, code] = control_character(rest);
    if (bytes == 0) {
      out += rest.front();
    } else if (const size_t at = std::string_view("\t\n\r").find(rest.front()); at < 3) {
      out += {'\\', "tnr"[at]};
    } else {
      out += bytes == 1 ? "\\x" : "\\u";
      for (int shift = bytes == 1 ? 4 : 12; shift >= 0; shift -= 4) {
        out += "0123456789abcdef"[code >> shift & 15];
      }
    }
    rest.remove_prefix(std::max<size_t>(bytes, 1));
  }
  return out;
}

}  // namespace feedline
