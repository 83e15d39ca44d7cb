#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "io/byte_reader.h"
#include "sources/parquet/column_chunk.h"

namespace feedline::parquet {

// The numbers are the format's. A file may hold others.
// NOLINTBEGIN(performance-enum-size)
enum class PageType : int32_t { kData = 0, kDictionary = 2, kDataV2 = 3 };
enum class Encoding : int32_t {
  kPlain = 0,
  kPlainDictionary = 2,
  kRle = 3,
  kDeltaLengthByteArray = 6,
  kRleDictionary = 8,
};
// NOLINTEND(performance-enum-size)

/// The header of a data page or a dictionary page. Its sizes fit the chunk, the file and the codec.
struct PageHeader {
  int64_t offset = 0;       ///< Where the header starts.
  int64_t body_offset = 0;  ///< Where it ends.
  PageType type = PageType::kData;
  int64_t stored_size = 0;
  int64_t uncompressed_size = 0;
  std::optional<uint32_t> crc;
  int64_t values = 0;  ///< It counts nulls too.
  Encoding encoding = Encoding::kPlain;
  Encoding level_encoding = Encoding::kRle;
  /// The sizes of the levels at the start of a version 2 page, which are never compressed.
  int64_t repetition_bytes = 0;
  int64_t definition_bytes = 0;
  /// The codec of the rest of the page, which need not be the chunk's.
  Codec codec = Codec::kUncompressed;

  /// These throw DamagedPage and UnsupportedPage, with the page's offset.
  [[noreturn]] void fail_damaged(std::string_view cause) const;
  [[noreturn]] void fail_unsupported(std::string_view cause) const;
};

/// Thrown if the pages' numbers of values do not add up to the footer's. Any of them may be the
/// wrong one, so that the rows after it have the wrong numbers.
class MiscountedValues : public DamagedPage {
 public:
  using DamagedPage::DamagedPage;
};

/// Goes from header to header through a chunk.
class PageHeaders {
 public:
  /// `file` must outlive this object.
  PageHeaders(ByteReader& file, const ColumnChunk& chunk)
      : file_(file), chunk_(chunk), offset_(chunk.offset), values_left_(chunk.values) {}

  /// Returns how many of the chunk's values lie in the pages still to come.
  int64_t values_left() const { return values_left_; }
  bool is_at_end() const { return offset_ - chunk_.offset == chunk_.stored_size; }
  /// Returns the next page's header, which there must be. Throws DamagedPage.
  PageHeader next();
  /// Moves past the pages that start before the offset `end`, and throws DamagedPage if one claims
  /// more than the footer or the codec allows. Arrow allocates what a page claims before it looks
  /// further. The chunk may be of any type.
  void check_sizes(int64_t end = INT64_MAX);

 private:
  void check(const PageHeader& page, int64_t end) const;

  ByteReader& file_;
  ColumnChunk chunk_;
  int64_t offset_;
  int64_t values_left_;
  bool is_first_ = true;
};

}  // namespace feedline::parquet
