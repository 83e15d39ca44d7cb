#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "feedline/array.h"
#include "io/byte_reader.h"
#include "sources/parquet/column_chunk.h"

namespace feedline::parquet {

/// Reads the cells of a BYTE_ARRAY chunk without repetition levels in order, in one pass and in
/// bounded memory. It reads uncompressed, Snappy and zstd pages.
class CellReader {
 public:
  /// `file` must outlive the reader, and should serve no other. Of the pages before `first_row`,
  /// only the headers are read. The constructor itself reads nothing.
  CellReader(ByteReader& file, const ColumnChunk& chunk, int64_t first_row = 0);
  CellReader(const CellReader&) = delete;
  CellReader& operator=(const CellReader&) = delete;
  ~CellReader();

  /// Returns the next of the chunk's `values` rows, or nothing for a null. A cell keeps no other
  /// alive, but equal cells may share their memory.
  ///
  /// Throws UnsupportedPage if another reader must take over from this row, and otherwise DataError
  /// with the cause and the offset. The reader is then of no more use. A page's checksum is
  /// verified before its first cell, so a page of over 16 MiB that has one is read twice.
  std::optional<Array> next();

 private:
  class Walk;
  std::unique_ptr<Walk> walk_;
};

}  // namespace feedline::parquet
