#include "io/http/response.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "core/fail.h"
#include "core/hash.h"
#include "core/text.h"
#include "io/remote/failures.h"

namespace feedline::remote {
namespace {

// The headers that identify a version, from worst to best. The listings of Google and Hugging Face
// use their own headers' values.
constexpr std::array<std::string_view, 4> kTagHeaders{"last-modified", "etag", "x-linked-etag",
                                                      "x-goog-generation"};

bool is_named(std::string_view name, std::string_view wanted) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size goes with it
  return name.size() == wanted.size() && strncasecmp(name.data(), wanted.data(), name.size()) == 0;
}

std::string_view trimmed(std::string_view text, std::string_view padding) {
  text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
  return text.substr(0, text.find_last_not_of(padding) + 1);
}

std::string_view after(std::string_view text, std::string_view mark) {
  const size_t position = text.find(mark);
  return position == std::string_view::npos ? "" : text.substr(position + mark.size());
}

int64_t leading_number(std::string_view text) {
  int64_t number = -1;
  std::from_chars(text.begin(), text.end(), number);
  return number >= 0 && number < INT64_MAX ? number : -1;
}

// Returns the body's error code, such as S3's "AccessDenied". Only a plain word is accepted, since
// a secret key would have digits, or no lower-case letters.
std::string_view error_code(std::string_view body) {
  std::string_view code = after(body, "<Code>");
  code = code.substr(0, code.find('<'));
  const auto is_letter = [](char c) { return is_ascii_lower(c) || is_ascii_upper(c); };
  const bool is_word =
      std::ranges::all_of(code, is_letter) && std::ranges::any_of(code, is_ascii_lower);
  return is_word && code.size() < 40 ? code : "";
}

// Returns the seconds until a quota is reset, from a header such as `"resolvers";r=0;t=55`, or -1
// if it does not say. Of several quotas, the one with nothing remaining counts.
int64_t seconds_to_reset(std::string_view rate_limit) {
  std::string quotas(rate_limit);
  std::erase(quotas, ' ');
  const size_t spent = quotas.find(";r=0");
  const size_t start = spent == std::string::npos ? 0 : quotas.rfind(',', spent) + 1;
  return leading_number(after(std::string_view(quotas).substr(start), ";t="));
}

}  // namespace

void Response::parse_line(std::string_view line) {
  if (line.starts_with("HTTP/")) {
    // Of a redirect's tags, only Hugging Face's is about the file.
    const bool keeps_tag = tag_rank > 0 && kTagHeaders[tag_rank - 1] == "x-linked-etag";
    *this = {.status = static_cast<int>(leading_number(after(line, " ").substr(0, 3))),
             .tag = keeps_tag ? tag : "",
             .tag_rank = keeps_tag ? tag_rank : 0};
    return;
  }
  const std::string_view name = line.substr(0, line.find(':'));
  const std::string_view value = trimmed(after(line, ":"), " \t\r\n");
  if (is_named(name, "content-length")) length = leading_number(value);
  if (is_named(name, "transfer-encoding")) is_chunked = is_named(value, "chunked");
  if (is_named(name, "content-range")) {
    first = leading_number(after(value, " "));
    last = leading_number(after(value, "-"));
    total = leading_number(after(value, "/"));
  }
  if (is_chunked) length = -1;
  if (is_named(name, "content-encoding")) is_gzip = is_named(value, "gzip");
  if (is_named(name, "x-goog-stored-content-encoding")) is_stored_as_gzip = is_named(value, "gzip");
  if (is_named(name, "etag")) etag = value;
  // Other responses have this header too, but there it does not ask for a pause.
  if (status == 429 && is_named(name, "ratelimit")) {
    retry_after = std::max(retry_after, static_cast<double>(seconds_to_reset(value)));
  }
  for (int rank = tag_rank; rank < std::ssize(kTagHeaders); ++rank) {
    if (is_named(name, kTagHeaders[rank]) && !value.empty()) {
      tag = value;
      tag_rank = rank + 1;
    }
  }
}

void Response::fail_by_status() const {
  const std::string_view code = error_code(excerpt);
  if ((status == 404 || status == 410) && code != "NoSuchBucket") fail_as_missing();
  const std::string cause =
      fmt::format("the server answers {}{}{}", status, code.empty() ? "" : " ", code);
  if (status == 401 || status == 403 || code == "ExpiredToken") {
    throw AccessDenied(cause, status == 403 && code == "AccessDenied");
  }
  if (is_transient() || code == "RequestTimeout") throw TransientFailure(cause, retry_after);
  throw PermanentFailure(cause);
}

uint64_t version_of(std::string_view tag) {
  if (tag.starts_with("W/")) tag.remove_prefix(2);
  tag = trimmed(tag, "\"");
  return tag.empty() ? 0 : hash(tag);
}

}  // namespace feedline::remote
