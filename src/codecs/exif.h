#pragma once

#include "codecs/image.h"

namespace feedline {

/// The orientation in an EXIF block, from 1 to 8. A missing or damaged one reads as 1, upright.
int exif_orientation(Bytes exif);

}  // namespace feedline
