#include "codecs/image/jpeg/scalar_decoder.h"

#include <algorithm>
#include <array>

#include "codecs/image/jpeg/portable/entropy.h"
#include "codecs/image/jpeg/progressive/row_decoder.h"
#include "codecs/image/jpeg/scalar_image.h"

namespace feedline::jpeg {

Array decode_scalar(Bytes file, const FlJpegHeader& header, Bytes index, int reduction) {
  ScalarImage image(file, header, reduction);
  std::array<FlJpegHuffman, FL_JPEG_MAX_COMPONENTS> dc{};
  std::array<FlJpegHuffman, FL_JPEG_MAX_COMPONENTS> ac{};
  for (uint32_t c = 0; c < header.component_count; ++c) {
    fl_jpeg_make_huffman(&file[header.components[c].dc_table], &dc[c]);
    fl_jpeg_make_huffman(&file[header.components[c].ac_table], &ac[c]);
  }
  FlJpegReader reader;
  const auto read_mcu = [&](size_t row, size_t column) {
    std::array<int16_t, 64> block{};
    for (uint32_t c = 0; c < header.component_count; ++c) {
      const FlJpegComponent& shape = header.components[c];
      for (int i = 0; i < shape.blocks_down * shape.blocks_across; ++i) {
        fl_jpeg_read_block(&reader, c, &dc[c], &ac[c], image.quantizers(c), block.data());
        image.add_block(c, row * shape.blocks_down + i / shape.blocks_across,
                        column * shape.blocks_across + i % shape.blocks_across, block);
      }
    }
  };

  const FlJpegIndexLayout layout = fl_jpeg_index_layout(&header);
  for (uint32_t segment = 0; segment < layout.entries; ++segment) {
    const FlJpegEntry entry = fl_jpeg_load_entry(index.data(), segment);
    fl_jpeg_enter(&reader, file.data(), header.file_bytes, &entry);
    const uint32_t row = segment / layout.segments_across;
    const uint32_t first = segment % layout.segments_across * layout.segment_mcus;
    const uint32_t end = std::min(first + layout.segment_mcus, header.mcus_across);
    for (uint32_t column = first; column < end; ++column) {
      if (column != first && header.restart_interval != 0 &&
          (row * header.mcus_across + column) % header.restart_interval == 0) {
        fl_jpeg_restart(&reader);
      }
      read_mcu(row, column);
    }
  }
  return image.pixels();
}

Array decode_scalar(const ProgressiveJpeg& jpeg, Bytes index, int reduction) {
  const FlJpegHeader& header = jpeg.header;
  ScalarImage image(jpeg.file, header, reduction);
  RowDecoder decoder(jpeg, index, {0, static_cast<int>(header.mcus_across)});
  for (int row = 0; row < static_cast<int>(header.mcus_down); ++row) {
    decoder.seek(row);
    for (uint32_t c = 0; c < header.component_count; ++c) {
      const FlJpegComponent& shape = header.components[c];
      for (int down = 0; down < shape.blocks_down; ++down) {
        const int16_t* blocks = decoder.read(c, down);
        for (size_t column = 0; column < header.mcus_across * shape.blocks_across; ++column) {
          std::array<int16_t, 64> block{};
          for (uint32_t k = 0; k < 64; ++k) block[fl_jpeg_unzigzag(k)] = blocks[64 * column + k];
          image.dequantize(c, block);
          image.add_block(c, row * shape.blocks_down + down, column, block);
        }
      }
    }
  }
  return image.pixels();
}

}  // namespace feedline::jpeg
