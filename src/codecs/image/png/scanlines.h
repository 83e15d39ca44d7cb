#pragma once

#include "codecs/image/image.h"
#include "codecs/image/png/library_decoder.h"
#include "core/memory.h"

namespace feedline::png {

/// Returns whether `read_scanlines` takes such a file. A band of very long rows would need too much
/// memory.
inline bool has_plain_scanlines(const Format& format) {
  return !format.interlaced && format.size.width <= 1 << 16;
}

/// Inflates and unfilters the rows of `window`, and gives them to `sink` as they are stored: from
/// the image's left edge to the window's right edge.
///
/// Unless the file is `known_clean`, all its pixel data is checked, whatever the window. Returns
/// false, perhaps after some rows, if anything is amiss there. If it returns true, libspng accepts
/// the file too.
bool read_scanlines(Bytes file, const Format& format, Rect window, bool known_clean, Arena& arena,
                    RowSink& sink);

}  // namespace feedline::png
