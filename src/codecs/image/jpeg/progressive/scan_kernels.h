#pragma once

#include <cstdint>

#include "codecs/image/jpeg/entropy_data.h"
#include "codecs/image/jpeg/portable/index.h"
#include "codecs/image/jpeg/progressive/scan.h"

namespace feedline::jpeg {

/// Where an AC scan puts a row of blocks. Both arrays start as zeros.
struct AcRow {
  /// For each block, a bit for each coefficient that is not zero so far. A scan that refines a
  /// block cannot be parsed without them.
  uint64_t* nonzero;
  /// Block after block, in zigzag order. Null if the values are not wanted.
  int16_t* coefficients;
};

/// Where a DC scan puts a row of its MCUs: for each of the scan's blocks, its place in the first
/// MCU, and the distance to that in the next.
struct DcRow {
  std::array<int16_t*, FL_JPEG_MAX_MCU_BLOCKS> first;
  std::array<int, FL_JPEG_MAX_MCU_BLOCKS> step;
};

/// These decode the MCUs `columns` of a row, which must lie within one restart interval, and
/// advance `state`. In an AC scan, its first predictor counts the blocks that are left of an
/// end-of-band run. They return false if the data is not clean, and stay in bounds with any state.
struct ScanKernels {
  bool (*dc)(const Scan& scan, const EntropyData& data, FlJpegEntry& state, Span columns,
             const DcRow& row);
  bool (*ac)(const Scan& scan, const EntropyData& data, FlJpegEntry& state, Span columns,
             const AcRow& row);
};

/// Returns the kernels for this processor's instruction set.
ScanKernels scan_kernels();

}  // namespace feedline::jpeg
