#pragma once

#include <string_view>

#include "io/remote/route.h"

namespace feedline::remote {

/// The route's headers, with Amazon's signature (version 4) for a GET of `url`, which has no query.
/// libcurl's own signing adds half to the cost of a request (measured).
Headers signed_headers(const Route& route, std::string_view url);

}  // namespace feedline::remote
