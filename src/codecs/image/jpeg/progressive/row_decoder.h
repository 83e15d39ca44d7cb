#pragma once

#include <span>
#include <vector>

#include "codecs/image/jpeg/progressive/progressive_jpeg.h"
#include "codecs/image/jpeg/progressive/scan_kernels.h"

namespace feedline::jpeg {

/// Reads every scan to fill `index`, and returns whether the file is clean, as for a sequential
/// one.
bool build_index(const ProgressiveJpeg& jpeg, std::span<uint8_t> index);

/// Decodes some columns of any row of a progressive JPEG's blocks, through its index. It expects a
/// clean file and its own index. With any other it gives garbage, but stays in bounds.
class RowDecoder {
 public:
  /// `columns` are the frame's MCUs.
  RowDecoder(const ProgressiveJpeg& jpeg, Bytes index, Span columns);

  /// Moves to a row of the frame's MCUs.
  void seek(int mcu_row);
  /// Decodes row `down` of a component's blocks within those MCUs. Returns its quantized
  /// coefficients in zigzag order, from the first column rounded down to an even one. They are
  /// valid until the next call.
  const int16_t* read(uint32_t component, int down);

 private:
  const ProgressiveJpeg& jpeg_;
  Bytes index_;
  const ScanKernels kernels_ = scan_kernels();
  int segment_;
  /// The MCUs that are parsed, from the segment's first. The arrays below start there.
  Span parsed_;
  int first_wanted_;
  int mcu_row_ = 0;
  /// Two rows for each component, each of two values for each MCU.
  std::vector<int16_t> dc_;
  std::vector<uint64_t> nonzero_;
  std::vector<int16_t> coefficients_;
};

}  // namespace feedline::jpeg
