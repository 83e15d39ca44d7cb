#pragma once

#include <cstdint>
#include <span>

#include "io/remote/retry.h"
#include "io/remote/route.h"
#include "io/remote_storage.h"

// One attempt at a file's bytes by HTTP. They are the right ones, or it throws.

namespace feedline::remote {

/// A file's bytes as the server sends them.
struct Body {
  Array bytes;
  bool is_gzip = false;  ///< They have Content-Encoding: gzip.
};

Body download_start(const Route& route, const Address& address, Seconds timeout, int64_t at_most);

/// `out` is not empty. Returns the version that the server gave them.
uint64_t download_range(const Route& route, const Address& address, Seconds timeout,
                        int64_t file_size, int64_t offset, std::span<char> out);

/// Throws DataError if that is too much for one sample.
void check_sample_size(int64_t bytes);

}  // namespace feedline::remote
