#include "sources/parquet/column_chunk.h"

#include <fmt/format.h>

#include <algorithm>

#include "sources/parquet/page_header.h"

namespace feedline::parquet {

Codec codec_named(std::string_view name) {
  if (name == "UNCOMPRESSED") return Codec::kUncompressed;
  if (name == "SNAPPY") return Codec::kSnappy;
  if (name == "GZIP") return Codec::kGzip;
  if (name == "LZ4" || name == "LZ4_RAW") return Codec::kLz4;
  return name == "ZSTD" ? Codec::kZstd : Codec::kOther;
}

void check_page_sizes(ByteReader& file, const ColumnChunk& chunk) {
  // No reader needs the footer's total, so a file may be sound though its writer got that wrong.
  // The total therefore counts only against a page that would take much memory.
  constexpr int64_t kHarmlessBytes = 1 << 26;
  for (PageHeaders headers(file, chunk); headers.values_left() > 0;) {
    const PageHeader page = headers.next();
    if (page.uncompressed_size >
        std::max({chunk.uncompressed_size, page.stored_size, kHarmlessBytes})) {
      page.fail_damaged(
          fmt::format("it claims to unpack to {} bytes, but the footer gives its column chunk {}",
                      page.uncompressed_size, chunk.uncompressed_size));
    }
  }
}

}  // namespace feedline::parquet
