#pragma once

#include <cstdint>
#include <span>

#include "io/remote/retry.h"
#include "io/remote/route.h"
#include "io/remote_storage.h"

// Single attempts to download a file's bytes by HTTP. Each returns the right bytes, or throws.

namespace feedline::remote {

/// A file's bytes as the server sends them.
struct Body {
  Array bytes;
  bool is_gzip = false;  ///< Whether they have Content-Encoding: gzip.
};

/// Downloads a whole file, or only its first `at_most` bytes.
Body download_start(const Route& route, const Address& address, Seconds timeout, int64_t at_most);

/// Fills `out`, which must not be empty, with the bytes from `offset` on. Returns the file's
/// version, as the server reports it.
uint64_t download_range(const Route& route, const Address& address, Seconds timeout,
                        int64_t file_size, int64_t offset, std::span<char> out);

/// Throws DataError if `bytes` is too much for one sample.
void check_sample_size(int64_t bytes);

}  // namespace feedline::remote
