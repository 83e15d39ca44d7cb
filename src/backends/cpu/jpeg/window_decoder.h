#pragma once

#include "backends/cpu/image/strip.h"
#include "backends/cpu/jpeg/lanes.h"

namespace feedline::cpu {

struct IndexedJpeg {
  Bytes file;
  FlJpegHeader header;
  Bytes index;
};

/// Decodes only the blocks of `window`, and pushes its gray or RGB rows to `first`. The window's
/// coordinates are those of the image at 1 / `reduction` of its size. `lanes.tables` must have been
/// loaded from the file.
void decode_window(const IndexedJpeg& jpeg, int reduction, Rect window, Lanes& lanes, Arena& arena,
                   Stage& first);

}  // namespace feedline::cpu
