#pragma once

#include "io/file.h"

namespace feedline {

/// What a file of numpy.save says about its array.
struct NpyHeader {
  /// Throws DataError unless it holds little-endian numbers in C order.
  explicit NpyHeader(const InputFile& file);

  DType dtype = DType::kUint8;
  Shape shape;
  int64_t offset = 0;  ///< Of the first element.
};

}  // namespace feedline
