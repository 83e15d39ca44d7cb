#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "io/remote/address.h"

namespace feedline::remote {

using Headers = std::map<std::string, std::string>;

/// How to request the files below `prefix` by plain HTTP. It holds secrets.
struct Route {
  /// How a file's name is written in a request.
  enum class Spelling : uint8_t {
    kPath,       ///< Everything is escaped but slashes.
    kComponent,  ///< Slashes are escaped too.
    kAsUrl,      ///< The name is URL-encoded already, so only illegal characters are escaped.
  };

  std::string prefix;
  /// The HTTP URL that replaces `prefix`. It is empty if only the client can read these files.
  std::string base;
  std::string query;
  Spelling spelling = Spelling::kPath;
  Headers headers;  ///< If they are to be signed, their names must be in lower case.

  // These three are for Amazon's signature, version 4. Without a key, requests are not signed.
  std::string key;
  std::string secret;
  std::string region;

  std::string certificate_file;
  std::string certificate_folder;
  std::string http_proxy;
  std::string https_proxy;
  std::string no_proxy;

  /// Identifies the client's session that made this route.
  int64_t session = 0;

  std::string request_url(const Address& address) const;
  bool has_credentials_of(const Route& other) const {
    return headers == other.headers && key == other.key && secret == other.secret;
  }
};

}  // namespace feedline::remote
