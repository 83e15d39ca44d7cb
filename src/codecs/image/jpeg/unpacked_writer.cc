#include "codecs/image/jpeg/unpacked_writer.h"

#include <algorithm>
#include <bit>
#include <string>

#include "codecs/image/jpeg/libjpeg.h"
#include "codecs/image/jpeg/unpacked.h"
#include "feedline/error.h"

#include <jerror.h>

namespace feedline::jpeg {
namespace {

/// A file's quantized coefficients, as libjpeg reads them.
class CoefficientReader {
 public:
  explicit CoefficientReader(Bytes file) {
    info_.err = &trap_.manager;
    trap_.attempt([&] {
      jpeg_create_decompress(&info_);
      jpeg_mem_src(&info_, file.data(), file.size());
      jpeg_read_header(&info_, TRUE);
      if (info_.jpeg_color_space == JCS_GRAYSCALE || info_.jpeg_color_space == JCS_YCbCr) {
        arrays_ = jpeg_read_coefficients(&info_);
      }
    });
    if (trap_.manager.msg_code == JERR_OUT_OF_MEMORY) {
      jpeg_destroy_decompress(&info_);
      throw std::bad_alloc();
    }
  }
  CoefficientReader(const CoefficientReader&) = delete;
  CoefficientReader& operator=(const CoefficientReader&) = delete;
  ~CoefficientReader() { jpeg_destroy_decompress(&info_); }

  /// Whether every component was read, and the colours are gray or YCbCr.
  bool is_usable() const {
    return arrays_ != nullptr &&
           std::ranges::all_of(components(), [](const auto& part) { return part.quant_table; });
  }
  const jpeg_decompress_struct& info() const { return info_; }
  std::span<const jpeg_component_info> components() const {
    return {info_.comp_info, static_cast<size_t>(info_.num_components)};
  }

  /// Returns a component's `y`th row of blocks, without those that lie outside the image.
  std::span<const JBLOCK> blocks(uint32_t component, uint32_t y) {
    const jpeg_component_info& part = components()[component];
    if (y >= part.height_in_blocks) return {};
    JBLOCKARRAY rows = nullptr;
    const bool succeeded = trap_.attempt([&] {
      rows = info_.mem->access_virt_barray(reinterpret_cast<j_common_ptr>(&info_),
                                           arrays_[component], y, 1, FALSE);
    });
    if (!succeeded) throw DataError(trap_.message.data());
    return {rows[0], part.width_in_blocks};
  }

 private:
  ErrorTrap trap_;
  jpeg_decompress_struct info_{};
  jvirt_barray_ptr* arrays_ = nullptr;
};

std::string byte_string(std::initializer_list<uint32_t> bytes) {
  return {bytes.begin(), bytes.end()};
}

std::string big_endian_word(uint32_t word) { return byte_string({word >> 8, word & 255}); }

std::string little_endian_uint32(size_t number) {
  const auto value = static_cast<uint32_t>(number);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

Bytes bytes_of_string(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

std::string marker_segment(uint32_t marker, const std::string& content) {
  return byte_string({0xFF, marker}) + big_endian_word(content.size() + 2) + content;
}

std::string orientation_segment(uint32_t orientation) {
  using namespace std::string_literals;
  // A big-endian TIFF whose only directory has one entry: tag 0x0112, which is one short.
  return marker_segment(0xE1, "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01"s +
                                  big_endian_word(orientation) + std::string(6, '\0'));
}

std::string quantization_segment(uint32_t number, const JQUANT_TBL& table) {
  const bool is_wide = std::ranges::max(table.quantval) > 255;
  std::string content = byte_string({(is_wide ? 0x10 : 0) | number});
  for (uint32_t k = 0; k < 64; ++k) {
    const uint32_t value = table.quantval[fl_jpeg_unzigzag(k)];
    content += is_wide ? big_endian_word(value) : byte_string({value});
  }
  return marker_segment(0xDB, content);
}

// Writes the header of a sequential JPEG. The original's may be progressive, or hold large
// metadata, which every crop would have to read.
std::string plain_header(const CoefficientReader& jpeg, int orientation) {
  const auto count = static_cast<uint32_t>(jpeg.components().size());
  std::string header = byte_string({0xFF, 0xD8});
  if (orientation != 1) header += orientation_segment(orientation);
  std::string frame = byte_string({8}) + big_endian_word(jpeg.info().image_height) +
                      big_endian_word(jpeg.info().image_width) + byte_string({count});
  std::string scan = byte_string({count});
  for (uint32_t c = 0; c < count; ++c) {
    const jpeg_component_info& part = jpeg.components()[c];
    header += quantization_segment(c, *part.quant_table);
    const uint32_t sampling = count == 1 ? 0x11 : part.h_samp_factor << 4 | part.v_samp_factor;
    frame += byte_string({c + 1, sampling, c});
    scan += byte_string({c + 1, 0});
  }
  const std::string no_codes(16, '\0');
  return header + marker_segment(0xC1, frame) +
         marker_segment(0xC4, byte_string({0x00}) + no_codes + byte_string({0x10}) + no_codes) +
         marker_segment(0xDA, scan + byte_string({0, 63, 0}));
}

/// Builds the sections of a row of MCUs.
class UnpackedRowWriter {
 public:
  void add_empty_blocks(size_t count) { block_masks_.append(count, '\0'); }

  void add_block(const JBLOCK& block) {
    int rows = 0;
    for (size_t y = 0; y < 8; ++y) {
      const JCOEF* row = &block[8 * y];
      uint32_t columns = 0;
      for (int x = 0; x < 8; ++x) columns |= (row[x] != 0 ? 1U : 0U) << x;
      if (columns == 0) continue;
      rows |= 1 << y;
      row_masks_ += static_cast<char>(columns);
      for (; columns != 0; columns &= columns - 1) add_value(row[std::countr_zero(columns)]);
    }
    block_masks_ += static_cast<char>(rows);
  }

  std::string finish() const {
    return little_endian_uint32(row_masks_.size()) + little_endian_uint32(nibbles_.size()) +
           block_masks_ + row_masks_ + nibbles_ + wide_values_;
  }

 private:
  void add_value(int16_t value) {
    const bool is_wide = value < -8 || value > 7;
    if (is_wide) wide_values_.append(reinterpret_cast<const char*>(&value), sizeof value);
    const int nibble = is_wide ? 0 : value & 15;
    if (values_++ % 2 == 0) {
      nibbles_ += static_cast<char>(nibble);
    } else {
      nibbles_.back() = static_cast<char>(nibbles_.back() | nibble << 4);
    }
  }

  std::string block_masks_;
  std::string row_masks_;
  std::string nibbles_;
  std::string wide_values_;
  int64_t values_ = 0;
};

std::string unpack_row(CoefficientReader& jpeg, const FlJpegHeader& header, uint32_t mcu_row) {
  UnpackedRowWriter row;
  for (uint32_t c = 0; c < header.component_count; ++c) {
    const FlJpegComponent& part = header.components[c];
    for (uint32_t down = 0; down < part.blocks_down; ++down) {
      const std::span<const JBLOCK> blocks = jpeg.blocks(c, mcu_row * part.blocks_down + down);
      for (const JBLOCK& block : blocks) row.add_block(block);
      row.add_empty_blocks(size_t{header.mcus_across} * part.blocks_across - blocks.size());
    }
  }
  return row.finish();
}

}  // namespace

std::optional<Array> unpack(Bytes file) {
  CoefficientReader jpeg(file);
  if (!jpeg.is_usable()) return std::nullopt;
  std::string head = plain_header(jpeg, kJpegCodec.read_header(file).orientation);
  FlJpegHeader header;
  if (!fl_jpeg_read_header(bytes_of_string(head).data(), head.size(), &header)) return std::nullopt;

  const size_t head_bytes = head.size() + header.mcus_down * UnpackedHead::kEntryBytes;
  std::string rows;
  for (uint32_t mcu_row = 0; mcu_row < header.mcus_down; ++mcu_row) {
    const std::string row = unpack_row(jpeg, header, mcu_row);
    rows += row;
    if (head_bytes + rows.size() > FL_JPEG_MAX_BYTES) return std::nullopt;
    head += little_endian_uint32(head_bytes + rows.size()) +
            little_endian_uint32(unpacked_checksum(bytes_of_string(row)));
  }
  return Array::from_bytes(head + rows);
}

}  // namespace feedline::jpeg
