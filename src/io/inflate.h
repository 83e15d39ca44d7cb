#pragma once

#include <functional>
#include <string_view>

#include "feedline/array.h"
#include "io/byte_reader.h"

namespace feedline {

/// Returns whether a file that starts with `head` is compressed with GZIP, ZLIB, bzip2, xz or zstd.
/// Throws DataError for zip, lz4 and 7-Zip.
bool is_compressed(std::string_view head);

/// Decompresses any of those formats, and passes the result to `take` in pieces. It stops after
/// `at_most` bytes. Throws DataError with the offset of any damage.
void inflate_stream(ByteReader& packed, const std::function<void(std::string_view)>& take,
                    int64_t at_most = INT64_MAX);

/// Decompresses into memory, up to `kMaxFileBytes`.
Array inflate_bytes(std::string_view packed);

}  // namespace feedline
