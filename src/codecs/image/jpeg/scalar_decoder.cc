#include "codecs/image/jpeg/scalar_decoder.h"

#include <algorithm>
#include <array>
#include <vector>

#include "codecs/image/jpeg/portable/entropy.h"
#include "codecs/image/jpeg/portable/pixels.h"

namespace feedline::jpeg {
namespace {

class Component {
 public:
  Component(Bytes file, const FlJpegHeader& header, uint32_t number, int reduction)
      : number_(number),
        shape_(header.components[number]),
        plane_(fl_jpeg_plane(&header, number, reduction)),
        stride_(header.mcus_across * shape_.blocks_across * plane_.block_side),
        samples_(size_t{stride_} * header.mcus_down * shape_.blocks_down * plane_.block_side) {
    fl_jpeg_make_huffman(&file[shape_.dc_table], &dc_);
    fl_jpeg_make_huffman(&file[shape_.ac_table], &ac_);
    for (uint32_t k = 0; k < 64; ++k) quantizers_[k] = fl_jpeg_quantizer(file.data(), &shape_, k);
  }

  Size size() const { return checked_size(plane_.height, plane_.width); }

  void read_mcu(FlJpegReader& reader, size_t row, size_t column) {
    std::array<int16_t, 64> block{};
    for (size_t down = 0; down < shape_.blocks_down; ++down) {
      for (size_t across = 0; across < shape_.blocks_across; ++across) {
        fl_jpeg_read_block(&reader, number_, &dc_, &ac_, quantizers_.data(), block.data());
        const size_t y = (row * shape_.blocks_down + down) * plane_.block_side;
        const size_t x = (column * shape_.blocks_across + across) * plane_.block_side;
        fl_jpeg_idct(block.data(), plane_.block_side, &samples_[y * stride_ + x], stride_);
      }
    }
  }

  uint8_t at(uint32_t y, uint32_t x) const {
    const size_t near = y / plane_.stretch_y;
    const size_t far = fl_jpeg_far_sample(y, plane_.stretch_y, plane_.height, plane_.smooth);
    return fl_jpeg_upsample(&plane_, &samples_[near * stride_], &samples_[far * stride_], x, y);
  }

 private:
  uint32_t number_;
  FlJpegComponent shape_;
  FlJpegPlane plane_;
  uint32_t stride_;
  std::vector<uint8_t> samples_;
  FlJpegHuffman dc_{};
  FlJpegHuffman ac_{};
  std::array<uint16_t, 64> quantizers_{};
};

}  // namespace

Array decode_scalar(Bytes file, const FlJpegHeader& header, Bytes index, int reduction) {
  std::vector<Component> parts;
  parts.reserve(header.component_count);
  for (uint32_t c = 0; c < header.component_count; ++c)
    parts.emplace_back(file, header, c, reduction);

  const FlJpegIndexLayout layout = fl_jpeg_index_layout(&header);
  for (uint32_t segment = 0; segment < layout.entries; ++segment) {
    const FlJpegEntry entry = fl_jpeg_load_entry(index.data(), segment);
    FlJpegReader reader;
    fl_jpeg_enter(&reader, file.data(), header.file_bytes, &entry);
    const uint32_t row = segment / layout.segments_across;
    const uint32_t first = segment % layout.segments_across * layout.segment_mcus;
    const uint32_t end = std::min(first + layout.segment_mcus, header.mcus_across);
    for (uint32_t column = first; column < end; ++column) {
      if (column != first && header.restart_interval != 0 &&
          (row * header.mcus_across + column) % header.restart_interval == 0) {
        fl_jpeg_restart(&reader);
      }
      for (Component& part : parts) part.read_mcu(reader, row, column);
    }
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

}  // namespace feedline::jpeg
