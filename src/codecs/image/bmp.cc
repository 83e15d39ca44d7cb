#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <vector>

#include "codecs/image/mask.h"
#include "core/fail.h"

namespace feedline {
namespace {

constexpr size_t kFileHeaderBytes = 14;
constexpr size_t kOs2HeaderBytes = 12;
constexpr size_t kMasksOffset = 54;

enum Compression : uint8_t { kPlain = 0, kRle8 = 1, kRle4 = 2, kBitFields = 3 };

Bytes slice(Bytes bytes, size_t at, size_t count) {
  if (at + count > bytes.size()) throw DataError("the BMP is truncated");
  return bytes.subspan(at, count);
}

uint32_t little_endian(Bytes bytes, size_t at, size_t count) {
  uint32_t value = 0;
  int shift = -8;
  for (const uint32_t byte : slice(bytes, at, count)) value |= byte << (shift += 8);
  return value;
}

class Bmp {
 public:
  explicit Bmp(Bytes bytes)
      : bytes_(bytes), pixels_offset_(number(10, 4)), header_bytes_(number(kFileHeaderBytes, 4)) {
    if (header_bytes_ == kOs2HeaderBytes) {
      size_ = checked_size(number(20, 2), number(18, 2));
      bits_ = number(24, 2);
    } else if (header_bytes_ >= 40 && header_bytes_ <= 124) {
      const int64_t height = static_cast<int32_t>(number(22, 4));
      top_down_ = height < 0;
      size_ = checked_size(std::abs(height), static_cast<int32_t>(number(18, 4)));
      bits_ = number(28, 2);
      compression_ = number(30, 4);
      colors_ = number(46, 4);
    } else {
      fail<DataError>("the BMP is damaged: it claims a header of {} bytes", header_bytes_);
    }
    if (!supported()) {
      fail<DataError>("a BMP of {} bits a pixel with compression {} is not supported", bits_,
                      compression_);
    }
    if (bits_ > 8) read_masks();
  }

  ImageHeader header() const { return {.size = size_, .channels = masks_[3] != 0 ? 4 : 3}; }

  Array decode() const { return bits_ <= 8 ? apply_palette(read_indices()) : true_color(); }

  std::optional<Array> labels() const {
    return bits_ <= 8 ? std::optional(make_mask(size_, read_indices())) : std::nullopt;
  }

 private:
  uint32_t number(size_t at, size_t count) const { return little_endian(bytes_, at, count); }

  bool supported() const {
    if (compression_ == kRle8) return bits_ == 8;
    if (compression_ == kRle4) return bits_ == 4;
    if (bits_ == 16 || bits_ == 24 || bits_ == 32) return compression_ <= kBitFields;
    return compression_ == kPlain && bits_ <= 8 && std::has_single_bit(bits_);
  }

  void read_masks() {
    if (compression_ == kBitFields) {
      const size_t count = header_bytes_ >= 56 ? 4 : 3;
      for (size_t c = 0; c < count; ++c) masks_[c] = number(kMasksOffset + 4 * c, 4);
    } else if (bits_ == 16) {
      masks_ = {0x7C00, 0x03E0, 0x001F, 0};
    } else {
      masks_ = {0xFF0000, 0x00FF00, 0x0000FF, 0};
    }
  }

  Bytes stored_row(int row) const {
    const size_t length = divide_up<size_t>(size_t{bits_} * size_.width, 8);
    return slice(bytes_, pixels_offset_ + row * round_up<size_t>(length, 4), length);
  }

  // Returns the index of the output pixel at which a stored row starts.
  int64_t row_start(int row) const {
    return int64_t{top_down_ ? row : size_.height - 1 - row} * size_.width;
  }

  uint8_t unpack(Bytes packed, size_t x) const { return unpack_bits(packed, bits_, x); }

  // Detects a truncated file before memory is allocated for its pixels.
  void require_all_rows() const { stored_row(size_.height - 1); }

  std::vector<uint8_t> read_indices() const {
    if (compression_ == kRle4 || compression_ == kRle8) return run_length_indices();
    require_all_rows();
    std::vector<uint8_t> indices(size_.area());
    for (int row = 0; row < size_.height; ++row) {
      const Bytes packed = stored_row(row);
      for (int x = 0; x < size_.width; ++x) indices[row_start(row) + x] = unpack(packed, x);
    }
    return indices;
  }

  std::vector<uint8_t> run_length_indices() const {
    enum Escape : uint8_t { kEndOfRow, kEndOfImage, kJump };
    std::vector<uint8_t> indices(size_.area());
    size_t at = pixels_offset_;
    const auto take = [&](size_t count) { return slice(bytes_, (at += count) - count, count); };
    int row = 0;
    int64_t x = 0;
    const auto put = [&](uint8_t index) {
      if (x < size_.width) indices[row_start(row) + x++] = index;
    };
    while (row < size_.height - 1 || (row == size_.height - 1 && x < size_.width)) {
      const Bytes pair = take(2);
      if (pair[0] != 0) {
        for (size_t i = 0; i < pair[0]; ++i) put(unpack(pair.last(1), i % (8 / bits_)));
      } else if (pair[1] == kEndOfRow) {
        x = 0;
        ++row;
      } else if (pair[1] == kEndOfImage) {
        break;
      } else if (pair[1] == kJump) {
        const Bytes by = take(2);
        x += by[0];
        row += by[1];
      } else {
        const Bytes packed = take(2 * divide_up<size_t>(size_t{pair[1]} * bits_, 16));
        for (size_t i = 0; i < pair[1]; ++i) put(unpack(packed, i));
      }
    }
    return indices;
  }

  Array apply_palette(const std::vector<uint8_t>& indices) const {
    const size_t entry_bytes = header_bytes_ == kOs2HeaderBytes ? 3 : 4;
    const size_t colors = colors_ == 0 ? 1U << bits_ : std::min(colors_, 1U << bits_);
    const Bytes palette = slice(bytes_, kFileHeaderBytes + header_bytes_, colors * entry_bytes);
    Array image = make_image(size_, 3);
    auto* out = image.data<uint8_t>();
    for (const uint8_t index : indices) {
      for (int c = 2; c >= 0; --c) *out++ = index < colors ? palette[index * entry_bytes + c] : 0;
    }
    return image;
  }

  static uint8_t scale(uint32_t pixel, uint32_t mask) {
    if (mask == 0) return 0;
    const int shift = std::countr_zero(mask);
    const uint32_t value = (pixel & mask) >> shift;
    return mask >> shift == 255 ? value : uint64_t{value} * 255 / (mask >> shift);
  }

  Array true_color() const {
    require_all_rows();
    const int channels = header().channels;
    const size_t pixel_bytes = bits_ / 8;
    Array image = make_image(size_, channels);
    for (int row = 0; row < size_.height; ++row) {
      const Bytes stored = stored_row(row);
      uint8_t* out = image.data<uint8_t>() + row_start(row) * channels;
      for (size_t at = 0; at < stored.size(); at += pixel_bytes) {
        const uint32_t pixel = little_endian(stored, at, pixel_bytes);
        for (int c = 0; c < channels; ++c) *out++ = scale(pixel, masks_[c]);
      }
    }
    return image;
  }

  Bytes bytes_;
  size_t pixels_offset_;
  size_t header_bytes_;
  Size size_;
  bool top_down_ = false;
  uint32_t bits_ = 0;
  uint32_t compression_ = kPlain;
  uint32_t colors_ = 0;
  std::array<uint32_t, 4> masks_{};
};

bool recognizes(Bytes bytes) { return starts_with(bytes, "BM"); }
ImageHeader read_header(Bytes bytes) { return Bmp(bytes).header(); }
Array decode(Bytes bytes, const ImageHeader& /*header*/) { return Bmp(bytes).decode(); }

std::optional<Array> read_labels(Bytes bytes, const ImageHeader& /*header*/) {
  return Bmp(bytes).labels();
}

const ImageCodec kCodec{
    .name = "BMP",
    .extensions = {"bmp"},
    .recognizes = recognizes,
    .read_header = read_header,
    .decode = decode,
    .read_labels = read_labels,
};
const ImageCodecRegistration kRegistration(kCodec);

}  // namespace
}  // namespace feedline
