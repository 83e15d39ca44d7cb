#pragma once

#include <cstdint>
#include <string_view>

#include "io/byte_reader.h"
#include "sources/parquet/page_header.h"

namespace feedline::parquet {

/// Reads the body of a page as it is stored, front to back, and verifies its checksum if it has
/// one.
class StoredPage {
 public:
  /// Verifies a page of up to 16 MiB at once. `file` must outlive this object.
  StoredPage(ByteReader& file, const PageHeader& header);

  /// Verifies a page of over 16 MiB in a pass of its own, for a caller that hands out values before
  /// it calls `finish`.
  static void verify_ahead(ByteReader& file, const PageHeader& header);

  const PageHeader& header() const { return header_; }
  int64_t offset() const { return offset_; }
  int64_t left() const { return header_.body_offset + header_.stored_size - offset_; }

  /// Returns some of the next bytes: `wanted` if that is few. They are valid until the file is read
  /// again.
  std::string_view peek(int64_t wanted);
  /// Moves past `used`, which is the start of what `peek` has just returned.
  void advance(std::string_view used);
  /// Moves on by at most `left()` bytes, and reads them only for a checksum.
  void skip(int64_t count);
  /// Moves to the end, and throws DamagedPage if the checksum is wrong.
  void finish();

 private:
  void verify(uint32_t crc) const;

  ByteReader& file_;
  PageHeader header_;
  int64_t offset_;
  bool is_summing_ = false;
  uint32_t crc_ = 0;
};

}  // namespace feedline::parquet
