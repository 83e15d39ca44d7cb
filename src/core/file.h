#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/descriptor.h"
#include "feedline/array.h"

namespace feedline {

/// No larger file is read as one sample.
inline constexpr int64_t kMaxFileBytes = int64_t{1} << 31;

/// A regular file, open for reading. Its functions throw DataError with the cause.
struct InputFile {
  explicit InputFile(const std::string& path);

  Descriptor descriptor;
  int64_t size = 0;
  int64_t modified = 0;  ///< In nanoseconds.
};

/// Reads exactly `count` bytes. Any number of threads may share the descriptor.
void read_at(int descriptor, int64_t offset, void* out, int64_t count);

/// `path` from the root. Throws ConfigError, which `owner` starts, if it cannot be a path.
std::string absolute_path(std::string_view owner, const std::string& path);

/// A file's bytes, or only the first `at_most`. Throws DataError with the cause.
Array read_file(const std::string& path, int64_t at_most = INT64_MAX);

/// What the system says about the current `errno`.
std::string system_message();

}  // namespace feedline
