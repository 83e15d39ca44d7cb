// The reference decoder of unpacked JPEGs.

#include <array>

#include "codecs/image/jpeg/scalar_image.h"
#include "codecs/image/jpeg/unpacked.h"

namespace feedline {
namespace jpeg {
namespace {

/// Reads the blocks of one row of MCUs, in order.
class UnpackedBlockReader {
 public:
  explicit UnpackedBlockReader(const UnpackedRow& row) : row_(row) {}

  /// Returns the next block's coefficients, row by row.
  std::array<int16_t, 64> next() {
    std::array<int16_t, 64> block{};
    const int rows = take(row_.block_masks);
    for (int y = 0; y < 8; ++y) {
      const int columns = (rows >> y & 1) != 0 ? take(row_.row_masks) : 0;
      for (int x = 0; x < 8; ++x) {
        if ((columns >> x & 1) != 0) block[8 * y + x] = next_value();
      }
    }
    return block;
  }

 private:
  static int take(Bytes& section) {
    if (section.empty()) refuse_malformed_coefficients();
    const int byte = section.front();
    section = section.subspan(1);
    return byte;
  }

  int16_t next_value() {
    nibbles_ = values_read_++ % 2 == 0 ? take(row_.nibbles) : nibbles_ >> 4;
    const int nibble = nibbles_ & 15;
    if (nibble != 0) return static_cast<int16_t>(nibble < 8 ? nibble : nibble - 16);
    const int low = take(row_.wide_values);
    return static_cast<int16_t>(take(row_.wide_values) << 8 | low);
  }

  UnpackedRow row_;
  int nibbles_ = 0;
  int64_t values_read_ = 0;
};

Array decode_unpacked(Bytes file, const ImageHeader& header) {
  const UnpackedHead head(file, std::ssize(file));
  const FlJpegHeader& frame = head.header();
  ScalarImage image(file, frame, header.reduction);
  for (int row = 0; row < static_cast<int>(frame.mcus_down); ++row) {
    const Bytes bytes = file.first(head.offset(row + 1)).subspan(head.offset(row));
    UnpackedBlockReader blocks(head.open_row(row, bytes));
    for (uint32_t c = 0; c < frame.component_count; ++c) {
      const FlJpegComponent& part = frame.components[c];
      for (int y = row * part.blocks_down; y < (row + 1) * part.blocks_down; ++y) {
        for (size_t x = 0; x < frame.mcus_across * part.blocks_across; ++x) {
          std::array<int16_t, 64> block = blocks.next();
          image.dequantize(c, block);
          image.add_block(c, y, x, block);
        }
      }
    }
  }
  return image.pixels();
}

}  // namespace
}  // namespace jpeg

// The file starts with a JPEG header, which `kJpegCodec` recognizes and reads.
const ImageCodec kUnpackedJpegCodec{.name = "unpacked JPEG", .decode = jpeg::decode_unpacked};

}  // namespace feedline
