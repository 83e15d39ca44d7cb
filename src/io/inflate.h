#pragma once

#include <functional>
#include <string_view>

#include "feedline/array.h"
#include "io/byte_reader.h"

namespace feedline {

/// Whether a file that starts so is packed with GZIP, ZLIB, bzip2, xz or zstd. Throws DataError for
/// any other compression.
bool is_compressed(std::string_view head);

/// Unpacks any of those, and hands it to `take` in pieces. Throws DataError with the offset.
void inflate_stream(ByteReader& packed, const std::function<void(std::string_view)>& take);

/// The same into memory, up to the limit on a file's size.
Array inflate_bytes(std::string_view packed);

}  // namespace feedline
