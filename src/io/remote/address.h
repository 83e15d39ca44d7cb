#pragma once

#include <string>
#include <string_view>

namespace feedline::remote {

/// A URL with its secrets set apart. Only `url` may be shown or stored.
struct Address {
  std::string url;
  std::string login;  ///< "user:password", as it was written.
  std::string query;  ///< Only HTTP has a query. Elsewhere "?" belongs to a name or a pattern.
  /// Whether the host was named only by a dataset's own table. Such a host must not get the
  /// credentials from the user's settings.
  bool is_foreign = false;

  static Address parse(std::string_view text);
};

bool is_http(std::string_view url);

/// Returns the scheme and the host, with no slash at the end.
std::string_view origin_of(std::string_view url);
/// Returns whether two URLs without secrets have the same scheme, host and port.
bool have_one_origin(std::string_view url, std::string_view other);

/// Returns whether a non-HTTP URL contains "?key=", which is hardly meant as a wildcard.
bool has_stray_query(std::string_view url);

}  // namespace feedline::remote
