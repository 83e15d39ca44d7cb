#include "io/remote/route.h"

#include <fmt/format.h>

#include <iterator>
#include <string_view>

#include "core/text.h"

namespace feedline::remote {
namespace {

bool is_among(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

bool starts_with_escape(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdefABCDEF";
  return text.size() >= 3 && text[0] == '%' && is_among(text[1], kDigits) &&
         is_among(text[2], kDigits);
}

void append_escaped(std::string& out, std::string_view text, std::string_view kept,
                    bool keeps_escapes) {
  for (; !text.empty(); text.remove_prefix(1)) {
    const char letter = text.front();
    const bool is_plain = is_ascii_lower(letter) || is_ascii_upper(letter) ||
                          is_ascii_digit(letter) || is_among(letter, "-._~");
    if (is_plain || is_among(letter, kept) || (keeps_escapes && starts_with_escape(text))) {
      out += letter;
    } else {
      fmt::format_to(std::back_inserter(out), "%{:02X}", static_cast<unsigned char>(letter));
    }
  }
}

}  // namespace

std::string Route::request_url(const Address& address) const {
  const std::string_view name = std::string_view(address.url).substr(prefix.size());
  std::string url = base;
  if (spelling == Spelling::kAsUrl) {
    append_escaped(url, name, "/!$&'()*+,;=:@", true);
  } else {
    append_escaped(url, name, spelling == Spelling::kPath ? "/" : "", false);
  }
  const std::string& parameters = query.empty() ? address.query : query;
  if (!parameters.empty()) append_escaped(url += '?', parameters, "/!$&'()*+,;=:@?", true);
  return url;
}

}  // namespace feedline::remote
