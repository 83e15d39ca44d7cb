#pragma once

#include <array>
#include <cstdint>

#include "codecs/image/jpeg/unpacked.h"

namespace feedline::cpu {

/// The kernels may read this many bytes past the end of a row of MCUs.
inline constexpr int kUnpackedSlack = 64;

/// Neighbouring blocks in one row of a component's blocks, and where their samples go.
struct BlockRun {
  int first;  ///< The first block's number within the row of MCUs.
  int count;
  int block_side;
  /// The quantization table, laid out as a pair of blocks (see block_pairs.h).
  const int16_t* quantizers;
  /// If `count` is odd, the samples of one more block may be written.
  uint8_t* out;
  int64_t row_stride;
};

/// Decodes runs of blocks from a row of MCUs of an unpacked JPEG. The runs must be in stored order,
/// and not overlap. Throws DataError if they need more than the row holds.
using UnpackedKernel = void (*)(const jpeg::UnpackedRow& row, std::span<const BlockRun> runs);

/// Returns the kernel for this processor's instruction set.
UnpackedKernel unpacked_kernel();

}  // namespace feedline::cpu
