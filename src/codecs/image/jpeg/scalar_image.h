#pragma once

#include <array>
#include <vector>

#include "codecs/image/image.h"
#include "codecs/image/jpeg/portable/pixels.h"

namespace feedline::jpeg {

/// Turns a whole image's blocks into pixels with the portable code. The reference decoders use it.
class ScalarImage {
 public:
  /// `file` holds the quantization tables that `header` points to.
  ScalarImage(Bytes file, const FlJpegHeader& header, int reduction);

  /// Returns a component's quantizers, in zigzag order.
  const uint16_t* quantizers(uint32_t component) const {
    return parts_[component].quantizers.data();
  }
  /// Multiplies a block, whose coefficients are row by row, by its quantizers.
  void dequantize(uint32_t component, std::array<int16_t, 64>& block) const;
  /// Transforms a dequantized block. `row` and `column` count the component's blocks.
  void add_block(uint32_t component, size_t row, size_t column, std::array<int16_t, 64> block);

  /// Returns the image as gray or RGB HWC.
  Array pixels() const;

 private:
  struct Part {
    FlJpegPlane plane{};
    uint32_t stride = 0;
    std::vector<uint8_t> samples;
    std::array<uint16_t, 64> quantizers{};

    uint8_t at(uint32_t y, uint32_t x) const;
  };

  std::vector<Part> parts_;
};

}  // namespace feedline::jpeg
