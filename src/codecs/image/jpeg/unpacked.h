#pragma once

#include <string>

#include "codecs/image/image.h"
#include "codecs/image/jpeg/portable/header.h"

// An unpacked JPEG holds a JPEG's quantized coefficients without their entropy coding. It starts
// with a head, which is a JPEG header and a table, and goes on with the rows of MCUs. Each row has
// a checksum, and can be decoded alone. docs/reference/formats.md defines the format.

namespace feedline {

/// Decodes a whole unpacked JPEG in plain code, as the reference for the CPU back end. It is not
/// registered, since only prepared sets hold such files.
extern const ImageCodec kUnpackedJpegCodec;

namespace jpeg {

/// The storage that holds an unpacked JPEG of which only the head is in memory. Any thread may use
/// it. Its methods throw DataError.
class UnpackedStorage {
 public:
  virtual ~UnpackedStorage() = default;

  /// Returns the size of the whole file.
  virtual int64_t size() const = 0;
  /// Reads part of the file, which the caller must check.
  virtual void read(int64_t offset, std::span<uint8_t> out) const = 0;
  /// Reads and checks the whole file.
  virtual Array read_whole() const = 0;
  /// Reports that a part is damaged, and says where the file is.
  [[noreturn]] virtual void refuse(const std::string& reason) const = 0;
};

/// The four sections of a row of MCUs. Each lists the blocks in the same order: by component, then
/// from top to bottom, then from left to right.
struct UnpackedRow {
  /// A byte for each block. Bit y is set if row y of its coefficients is not all zeros.
  Bytes block_masks;
  /// A byte for each of those rows. Bit x is set if its coefficient in column x is not zero.
  Bytes row_masks;
  /// Four bits for each of those coefficients, low bits first: its value, from -8 to 7, or 0 as an
  /// escape.
  Bytes nibbles;
  /// An int16 for each escape.
  Bytes wide_values;
};

/// The head of an unpacked JPEG. It points into the file.
class UnpackedHead {
 public:
  /// A table entry has the offset of the row's end, and its checksum.
  static constexpr size_t kEntryBytes = 8;

  /// `start` is the head or more of a file of `file_bytes`. Throws DataError if it is malformed.
  UnpackedHead(Bytes start, int64_t file_bytes);

  const FlJpegHeader& header() const { return header_; }
  /// Returns the JPEG header's bytes, which hold the quantization tables.
  Bytes start() const { return {file_, header_.scan}; }
  /// Returns where a row starts in the file. Row 0 follows the head, and the row after the last
  /// starts at the file's end.
  int64_t offset(int row) const;

  /// Splits the bytes of a row into sections. Throws DataError if they fail their checksum, or if
  /// the sections do not fit. Their contents may still contradict their sizes.
  UnpackedRow open_row(int row, Bytes bytes) const;

 private:
  const uint8_t* entry(int row) const { return file_ + header_.scan + row * kEntryBytes; }

  const uint8_t* file_;
  FlJpegHeader header_{};
};

/// Returns the CRC-32C of a row.
uint32_t unpacked_checksum(Bytes bytes);

/// Throws the DataError for a file that contradicts itself.
[[noreturn]] void refuse_malformed_coefficients();

}  // namespace jpeg
}  // namespace feedline
