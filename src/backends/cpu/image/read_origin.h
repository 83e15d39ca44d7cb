#pragma once

#include "backends/cpu/image/strip.h"
#include "backends/cpu/jpeg/jpeg_reader.h"

namespace feedline::cpu {

/// The start of a pass: decodes or reads `window` of the chain's origin, and pushes it to `first`.
/// `store` remembers which PNG and WebP files are clean, and may be null.
void read_origin(const Chain& chain, Rect window, JpegReader& jpegs, IndexStore* store,
                 Arena& arena, Stage& first);

}  // namespace feedline::cpu
