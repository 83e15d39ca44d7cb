#pragma once

#include "support.h"

namespace feedline::test {

/// A conforming sequential JPEG that no usual encoder would write: any sampling that we take,
/// random Huffman tables with long codes, and a `dense` first row that is mostly stuffed bytes.
Array odd_jpeg(Dice& dice, Size size, bool dense);

}  // namespace feedline::test
