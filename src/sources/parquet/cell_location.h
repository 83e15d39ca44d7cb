#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "feedline/array.h"
#include "sources/parquet/snappy.h"

namespace feedline::parquet {

/// The range of a file that one value can be had from.
struct CellLocation {
  int64_t offset = 0;
  int64_t stored_size = 0;  ///< How many bytes to read from `offset`. It may be 0.
  int64_t size = 0;         ///< The value's own size.
  /// Set if the range must be decompressed.
  std::optional<SnappyEntry> snappy = std::nullopt;

  /// Turns the bytes of the range into the value, without a copy unless they are compressed. Throws
  /// DataError if they cannot be the bytes that were indexed.
  Array decode(Array stored) const {
    if (snappy) return decompress_from(*snappy, stored, size);
    return stored;
  }
};

}  // namespace feedline::parquet
