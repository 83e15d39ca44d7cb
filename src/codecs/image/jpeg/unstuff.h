#pragma once

#include <cstdint>
#include <vector>

#include "codecs/image/image.h"

namespace feedline::jpeg {

struct Unstuffed {
  size_t stopped_at;  ///< The offset in the file.
  size_t size;        ///< The offset in the output.
};

/// Copies `file` from offset `at` to `out` from offset `size`, without the zero that is stuffed
/// after each 0xFF. It stops at a marker, or soon after offset `end`, and may write up to 64 extra
/// bytes. If `gaps` is given, it gets the offset in `out` of the byte after each zero that was left
/// out.
Unstuffed unstuff(Bytes file, size_t at, size_t end, uint8_t* out, size_t size = 0,
                  std::vector<uint32_t>* gaps = nullptr);

}  // namespace feedline::jpeg
