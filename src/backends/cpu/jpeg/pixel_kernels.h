#pragma once

#include <cstdint>

namespace feedline::cpu {

/// A row of pairs of blocks, each with its coefficients in zigzag order, and where their samples
/// go.
struct PairRow {
  const int16_t* pairs;
  int64_t right_block;  ///< The distance between the blocks of a pair.
  int64_t pair_stride;
  int count;
  /// The quantization table, laid out as block_pairs.h says.
  const int16_t* quantizers;
  uint8_t* out;
  int64_t row_stride;
};

/// The vector forms of codecs/image/jpeg/portable/pixels.h. Every row must be followed by spare
/// bytes, as a Strip's are.
struct PixelKernels {
  void (*idct)(const PairRow& row, int block_side);
  /// Upsamples chroma: blends `near` and `far` 3 to 1, and doubles the width. It reads one sample
  /// before the first.
  void (*stretch_across)(const uint8_t* near, const uint8_t* far, int even_rounding,
                         int odd_rounding, uint8_t* out, int out_width);
  void (*stretch_down)(const uint8_t* near, const uint8_t* far, int rounding, uint8_t* out,
                       int width);
  void (*to_rgb)(const uint8_t* y, const uint8_t* cb, const uint8_t* cr, uint8_t* planes,
                 int64_t plane_stride, int width);
};

/// Returns the kernels for this processor's instruction set.
PixelKernels pixel_kernels();

}  // namespace feedline::cpu
