#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "io/http/response.h"
#include "io/remote/retry.h"
#include "io/remote/route.h"

namespace feedline::remote {

struct Request {
  const Route& route;
  std::string url;
  std::string range;  ///< Such as "0-99". Empty for the whole file.
  Seconds timeout;
};

/// Takes the next piece of a file, and says whether it wants more.
using Receiver = std::function<bool(const Response& response, std::string_view piece)>;

/// One GET with its redirects, on a connection that is kept for the next. It needs `libcurl()`.
/// Only the route's own host gets its credentials. Throws Setback or Failure if no whole answer
/// comes.
Response http_get(const Request& request, const Receiver& receive);

}  // namespace feedline::remote
