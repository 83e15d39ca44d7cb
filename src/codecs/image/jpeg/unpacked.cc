#include "codecs/image/jpeg/unpacked.h"

#include "core/binary.h"
#include "feedline/error.h"

namespace feedline::jpeg {
namespace {

Bytes take_section(Bytes& bytes, size_t count) {
  if (count > bytes.size()) refuse_malformed_coefficients();
  const Bytes section = bytes.first(count);
  bytes = bytes.subspan(count);
  return section;
}

}  // namespace

UnpackedHead::UnpackedHead(Bytes start, int64_t file_bytes) : file_(start.data()) {
  if (file_bytes > FL_JPEG_MAX_BYTES || !fl_jpeg_read_header(file_, start.size(), &header_) ||
      offset(0) > std::ssize(start)) {
    refuse_malformed_coefficients();
  }
  // Each block takes a byte or more, so a small file cannot claim a large image.
  const int64_t blocks_in_row = int64_t{header_.mcus_across} * header_.mcu_blocks;
  const auto rows = static_cast<int>(header_.mcus_down);
  for (int row = 0; row < rows; ++row) {
    if (offset(row + 1) - offset(row) < blocks_in_row) refuse_malformed_coefficients();
  }
  if (offset(rows) != file_bytes) refuse_malformed_coefficients();
}

int64_t UnpackedHead::offset(int row) const {
  if (row > 0) return load_little_endian<uint32_t>(entry(row - 1));
  return static_cast<int64_t>(header_.scan + header_.mcus_down * kEntryBytes);
}

UnpackedRow UnpackedHead::open_row(int row, Bytes bytes) const {
  if (unpacked_checksum(bytes) != load_little_endian<uint32_t>(entry(row) + 4)) {
    throw DataError("the JPEG's unpacked coefficients are damaged: they fail their checksum");
  }
  const Bytes sizes = take_section(bytes, 8);
  UnpackedRow sections;
  sections.block_masks = take_section(bytes, size_t{header_.mcus_across} * header_.mcu_blocks);
  sections.row_masks = take_section(bytes, load_little_endian<uint32_t>(sizes.data()));
  sections.nibbles = take_section(bytes, load_little_endian<uint32_t>(&sizes[4]));
  sections.wide_values = bytes;
  return sections;
}

uint32_t unpacked_checksum(Bytes bytes) { return crc32c(bytes.data(), bytes.size()); }

void refuse_malformed_coefficients() {
  throw DataError("the JPEG's unpacked coefficients are malformed");
}

}  // namespace feedline::jpeg
