#pragma once

#include "backends/cpu/jpeg/jpeg_reader.h"
#include "backends/cpu/strip.h"

namespace feedline::cpu {

/// The start of a pass: decodes or reads `window` of the chain's origin, and pushes it to `first`.
void read_origin(const Chain& chain, Rect window, JpegReader& jpegs, Arena& arena, Stage& first);

}  // namespace feedline::cpu
