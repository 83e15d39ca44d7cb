#pragma once

#include "io/file.h"

namespace feedline {

/// The header of a file that numpy.save wrote.
struct NpyHeader {
  /// Throws DataError unless the file holds little-endian numbers in C order.
  explicit NpyHeader(const InputFile& file);

  DType dtype = DType::kUint8;
  Shape shape;
  int64_t offset = 0;  ///< The file offset of the first element.
};

}  // namespace feedline
