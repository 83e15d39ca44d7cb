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

/// Takes the next piece of a file, and returns whether it wants more. Another thread calls it, so
/// it must not wait.
using Receiver = std::function<bool(const Response& response, std::string_view piece)>;

/// Makes one GET request and follows its redirects, on a connection that is kept for reuse.
/// `libcurl()` must be available. Only the route's own host gets the credentials. Throws
/// TransientFailure or PermanentFailure if no complete response arrives.
Response http_get(const Request& request, const Receiver& receive);

}  // namespace feedline::remote
