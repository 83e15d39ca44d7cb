#include "backends/cpu/jpeg/progressive_window.h"

#include "backends/cpu/jpeg/pair_quantizers.h"
#include "backends/cpu/jpeg/sample_planes.h"
#include "codecs/image/jpeg/progressive/row_decoder.h"

namespace feedline::cpu {

void decode_window(const jpeg::ProgressiveJpeg& jpeg, Bytes index, int reduction, Rect window,
                   Arena& arena, Stage& first) {
  const FlJpegHeader& header = jpeg.header;
  const PairQuantizers quantizers(jpeg.file, header);
  const PixelKernels pixels = pixel_kernels();
  SamplePlanes planes(header, reduction, window, arena, first);
  const auto [rows, columns] = planes.mcus();
  const int first_column = columns.begin / 2 * 2;
  jpeg::RowDecoder decoder(jpeg, index, columns);
  for (int row = rows.begin; row < rows.end; ++row) {
    decoder.seek(row);
    for (int c = 0; c < static_cast<int>(header.component_count); ++c) {
      const FlJpegComponent& component = header.components[c];
      const int count = divide_up((columns.end - first_column) * component.blocks_across, 2);
      const int side = planes.block_side(c);
      const int64_t stride = planes.row_stride(c);
      for (int down = 0; down < component.blocks_down; ++down) {
        pixels.idct({decoder.read(c, down), 64, kPairSize, count, quantizers.of(c),
                     planes.corner(c, row, first_column) + down * side * stride, stride},
                    side);
      }
    }
    planes.emit(row + 1);
  }
}

}  // namespace feedline::cpu
