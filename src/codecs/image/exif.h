#pragma once

#include "codecs/image/image.h"

namespace feedline {

/// Returns the orientation in an EXIF block, from 1 to 8. A missing or damaged one reads as 1,
/// which is upright.
int exif_orientation(Bytes exif);

/// Returns the size of an image after `orientation` has been applied.
Size upright_size(Size stored, int orientation);

/// Applies `orientation` to an HW or HWC array of any type.
Array upright_pixels(const Array& stored, int orientation);

}  // namespace feedline
