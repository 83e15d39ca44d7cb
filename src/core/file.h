#pragma once

#include <cstdint>
#include <string>

#include "feedline/array.h"

namespace feedline {

/// No larger file is read as one sample.
inline constexpr int64_t kMaxFileBytes = int64_t{1} << 31;

/// A file's bytes, or only the first `at_most`. Throws DataError with the cause.
Array read_file(const std::string& path, int64_t at_most = INT64_MAX);

/// What the system says about the current `errno`.
std::string system_message();

}  // namespace feedline
