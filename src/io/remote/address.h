#pragma once

#include <string>
#include <string_view>

namespace feedline::remote {

/// A URL with its secrets set apart. Only `url` may be shown or stored.
struct Address {
  std::string url;
  std::string login;  ///< "user:password", as it was written.
  std::string query;  ///< Only HTTP has one. Elsewhere "?" belongs to a name or a pattern.
  /// Only a dataset's own table named its host, which must not get the credentials of the settings.
  bool is_foreign = false;

  static Address parse(std::string_view text);
};

std::string lowercase(std::string_view text);
bool is_http(std::string_view url);

/// The scheme and the host, with no slash at the end.
std::string_view origin_of(std::string_view url);
/// Whether two URLs without secrets have the same scheme, host and port.
bool have_one_origin(std::string_view url, std::string_view other);

/// Whether a URL that is not HTTP's has "?key=", which is hardly meant as a wildcard.
bool has_stray_query(std::string_view url);

}  // namespace feedline::remote
