// The reference decoder of unpacked JPEGs.

#include <array>
#include <vector>

#include "codecs/image/jpeg/portable/pixels.h"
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

class UnpackedComponent {
 public:
  UnpackedComponent(const UnpackedHead& head, uint32_t number, int reduction)
      : plane_(fl_jpeg_plane(&head.header(), number, reduction)),
        blocks_across_(head.header().mcus_across * head.header().components[number].blocks_across),
        blocks_down_(head.header().components[number].blocks_down),
        stride_(blocks_across_ * plane_.block_side),
        samples_(size_t{stride_} * head.header().mcus_down * blocks_down_ * plane_.block_side) {
    for (uint32_t k = 0; k < 64; ++k) quantizers_[fl_jpeg_unzigzag(k)] = head.quantizer(number, k);
  }

  Size size() const { return checked_size(plane_.height, plane_.width); }

  void read_row(UnpackedBlockReader& blocks, size_t mcu_row) {
    const size_t side = plane_.block_side;
    for (size_t y = mcu_row * blocks_down_; y < (mcu_row + 1) * blocks_down_; ++y) {
      for (size_t x = 0; x < blocks_across_; ++x) {
        std::array<int16_t, 64> block = blocks.next();
        for (int i = 0; i < 64; ++i) block[i] = static_cast<int16_t>(block[i] * quantizers_[i]);
        fl_jpeg_idct(block.data(), side, &samples_[(y * stride_ + x) * side], stride_);
      }
    }
  }

  uint8_t at(uint32_t y, uint32_t x) const {
    const size_t near = y / plane_.stretch_y;
    const size_t far = fl_jpeg_far_sample(y, plane_.stretch_y, plane_.height, plane_.smooth);
    return fl_jpeg_upsample(&plane_, &samples_[near * stride_], &samples_[far * stride_], x, y);
  }

 private:
  FlJpegPlane plane_;
  uint32_t blocks_across_;
  uint32_t blocks_down_;  ///< In one MCU.
  uint32_t stride_;
  std::vector<uint8_t> samples_;
  std::array<int16_t, 64> quantizers_{};
};

Array decode_unpacked(Bytes file, const ImageHeader& header) {
  const UnpackedHead head(file, std::ssize(file));
  std::vector<UnpackedComponent> parts;
  parts.reserve(head.header().component_count);
  for (uint32_t c = 0; c < head.header().component_count; ++c) {
    parts.emplace_back(head, c, header.reduction);
  }
  for (int row = 0; row < static_cast<int>(head.header().mcus_down); ++row) {
    const Bytes bytes = file.first(head.offset(row + 1)).subspan(head.offset(row));
    UnpackedBlockReader blocks(head.open_row(row, bytes));
    for (UnpackedComponent& part : parts) part.read_row(blocks, row);
  }

  const Size size = parts[0].size();
  Array image = make_image(size, static_cast<int>(parts.size()));
  auto* out = image.data<uint8_t>();
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x, out += parts.size()) {
      *out = parts[0].at(y, x);
      if (parts.size() == 3) fl_jpeg_to_rgb(*out, parts[1].at(y, x), parts[2].at(y, x), out);
    }
  }
  return image;
}

}  // namespace
}  // namespace jpeg

// The file starts with a JPEG header, which `kJpegCodec` recognizes and reads.
const ImageCodec kUnpackedJpegCodec{.name = "unpacked JPEG", .decode = jpeg::decode_unpacked};

}  // namespace feedline
