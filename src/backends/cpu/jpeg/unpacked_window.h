#pragma once

#include "backends/cpu/image/strip.h"
#include "codecs/image/jpeg/unpacked.h"

namespace feedline::cpu {

/// Decodes `window` of an unpacked JPEG, and pushes its gray or RGB rows to `first`. The window's
/// coordinates are those of the image at 1 / `reduction` of its size.
///
/// `start` is the whole file, unless there is a `storage`. It is then the head, and only the
/// window's rows of MCUs are read. Throws DataError if one of those is damaged.
void decode_unpacked_window(Bytes start, const jpeg::UnpackedStorage* storage, int reduction,
                            Rect window, Arena& arena, Stage& first);

}  // namespace feedline::cpu
