#pragma once

#include <string_view>

#include "io/remote/route.h"

namespace feedline::remote {

/// Returns the route's headers plus Amazon's signature (version 4) for a GET of `url`, which must
/// have no query. libcurl's own signing adds half to the cost of a request (measured).
Headers signed_headers(const Route& route, std::string_view url);

}  // namespace feedline::remote
