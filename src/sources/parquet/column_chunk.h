#pragma once

#include <cstdint>
#include <string_view>

#include "feedline/error.h"

namespace feedline::parquet {

enum class Codec : uint8_t { kUncompressed, kSnappy, kGzip, kLz4, kZstd, kOther };

/// Returns the codec with this name in the format, such as "SNAPPY".
Codec codec_named(std::string_view name);

/// What a file's footer says about one column of one row group. None of it is trusted.
struct ColumnChunk {
  int64_t offset = 0;             ///< Where the first page starts. See `first_page_offset`.
  int64_t stored_size = 0;        ///< The footer's `total_compressed_size`.
  int64_t uncompressed_size = 0;  ///< The footer's `total_uncompressed_size`.
  int64_t values = 0;             ///< The footer's `num_values`, which counts nulls too.
  Codec codec = Codec::kUncompressed;
  int max_definition_level = 0;
};

/// Pass 0 for a missing `dictionary_page_offset`, as some writers do themselves.
inline int64_t first_page_offset(int64_t dictionary_page_offset, int64_t data_page_offset) {
  const bool has_dictionary =
      dictionary_page_offset > 0 && dictionary_page_offset < data_page_offset;
  return has_dictionary ? dictionary_page_offset : data_page_offset;
}

/// Thrown for a fault in the file's bytes, as opposed to a failure to read them.
class DamagedPage : public DataError {
 public:
  using DataError::DataError;
};

/// Thrown for a page that may be valid, but needs a full Parquet reader.
class UnsupportedPage : public DataError {
 public:
  using DataError::DataError;
};

}  // namespace feedline::parquet
