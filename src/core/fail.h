#pragma once

#include <fmt/format.h>

#include <utility>

#include "feedline/error.h"

namespace feedline {

/// Throws an `ErrorType` with a formatted message.
template <typename ErrorType, typename... Parts>
[[noreturn]] void fail(fmt::format_string<Parts...> message, Parts&&... parts) {
  throw ErrorType(fmt::format(message, std::forward<Parts>(parts)...));
}

}  // namespace feedline
