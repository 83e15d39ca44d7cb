#include "io/remote/address.h"

#include <algorithm>
#include <cctype>

#include "core/message.h"
#include "core/text.h"

namespace feedline::remote {
namespace {

constexpr size_t kNone = std::string_view::npos;

}  // namespace

bool is_http(std::string_view url) {
  const std::string scheme = lower_case(url.substr(0, url.find(':')));
  return scheme == "http" || scheme == "https";
}

Address Address::parse(std::string_view text) {
  const size_t start = text.find("://") + 3;
  const std::string_view scheme = text.substr(0, start - 3);
  std::string_view rest = text.substr(start);
  Address address;
  if (const size_t at = end_of_login(scheme, rest); at != kNone) {
    address.login = rest.substr(0, at);
    rest.remove_prefix(at + 1);
  }
  if (const size_t mark = rest.find('?'); is_http(text) && mark != kNone) {
    address.query = rest.substr(mark + 1);
    rest = rest.substr(0, mark);
  }
  address.url = lower_case(scheme) + "://" + std::string(rest);
  return address;
}

std::string_view origin_of(std::string_view url) {
  return url.substr(0, url.find('/', url.find("://") + 3));
}

bool has_stray_query(std::string_view url) {
  if (is_http(url)) return false;
  const auto is_of_key = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-' || letter == '.';
  };
  const size_t first = url.find('?');
  for (size_t mark = first; mark != kNone; mark = url.find_first_of("?&", mark + 1)) {
    const std::string_view rest = url.substr(mark + 1);
    const auto end = std::ranges::find_if_not(rest, is_of_key);
    if (end != rest.begin() && end != rest.end() && *end == '=') return true;
  }
  return false;
}

bool have_one_origin(std::string_view url, std::string_view other) {
  const auto normalized = [](std::string_view each) {
    std::string origin = lower_case(origin_of(each));
    const std::string_view usual_port = origin.starts_with("https:") ? ":443" : ":80";
    if (origin.ends_with(usual_port)) origin.resize(origin.size() - usual_port.size());
    return origin;
  };
  return normalized(url) == normalized(other);
}

}  // namespace feedline::remote
