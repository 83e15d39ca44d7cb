#pragma once

#include <cstdint>
#include <memory>

#include "feedline/array.h"
#include "io/byte_reader.h"
#include "sources/parquet/page_header.h"

namespace feedline::parquet {

/// A chunk's dictionary, for reading its rows in order. A small one is kept in memory, and a large
/// one is read as far as rows ask for it. Its functions throw DamagedPage or UnsupportedPage.
class Dictionary {
 public:
  /// `file` must outlive the result.
  static std::unique_ptr<Dictionary> open(ByteReader& file, const ColumnChunk& chunk,
                                          const PageHeader& page);
  Dictionary() = default;
  Dictionary(const Dictionary&) = delete;
  Dictionary& operator=(const Dictionary&) = delete;
  virtual ~Dictionary() = default;

  /// `index` must be below the page's number of values.
  virtual Array at(int64_t index) = 0;
  /// Verifies the part of the page that no row has asked for.
  virtual void finish() {}
};

}  // namespace feedline::parquet
