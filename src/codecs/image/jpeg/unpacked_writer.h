#pragma once

#include <optional>

#include "codecs/image/image.h"

namespace feedline::jpeg {

/// Converts a JPEG that is known to decode into an unpacked one (see unpacked.h). Returns nothing
/// if that format cannot hold it, as for CMYK or 4:1:1 chroma.
///
/// libjpeg-turbo treats a few files specially, for example by smoothing a progressive file that
/// lacks scans. So the caller must compare the pixels.
std::optional<Array> unpack(Bytes file);

}  // namespace feedline::jpeg
