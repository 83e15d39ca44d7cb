#pragma once

#include "backends/cpu/image/strip.h"
#include "codecs/image/jpeg/progressive/progressive_jpeg.h"

namespace feedline::cpu {

/// Decodes only the rows of blocks that `window` needs, and pushes its gray or RGB rows to `first`.
/// The window's coordinates are those of the image at 1 / `reduction` of its size.
void decode_window(const jpeg::ProgressiveJpeg& jpeg, Bytes index, int reduction, Rect window,
                   Arena& arena, Stage& first);

}  // namespace feedline::cpu
