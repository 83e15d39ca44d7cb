#include "sources/parquet/column_chunk.h"

namespace feedline::parquet {

Codec codec_named(std::string_view name) {
  if (name == "UNCOMPRESSED") return Codec::kUncompressed;
  if (name == "SNAPPY") return Codec::kSnappy;
  if (name == "GZIP") return Codec::kGzip;
  if (name == "LZ4" || name == "LZ4_RAW") return Codec::kLz4;
  return name == "ZSTD" ? Codec::kZstd : Codec::kOther;
}

}  // namespace feedline::parquet
