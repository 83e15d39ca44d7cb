#pragma once

#include "codecs/image/image.h"

namespace feedline {

/// The orientation in an EXIF block, from 1 to 8. A missing or damaged one reads as 1, upright.
int exif_orientation(Bytes exif);

/// The size of an image once `orientation` has turned it.
Size upright_size(Size stored, int orientation);

/// An HW or HWC array of any type, turned as `orientation` says.
Array upright_pixels(const Array& stored, int orientation);

}  // namespace feedline
