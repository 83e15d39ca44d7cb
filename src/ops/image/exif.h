#pragma once

#include <string>

#include "ops/operator.h"

// Applies an image's EXIF orientation to the image and to its annotations.

namespace feedline {

/// Appends the primitives that turn an image with this orientation upright.
void turn_upright(Chain& chain, int orientation);

/// Turns the sample's annotations in the way that the field `image` has just been turned. `header`
/// has the size and orientation that are stored in the file.
void turn_annotations(const Operator& step, LazySample& sample, const std::string& image,
                      const ImageHeader& header);

/// Checks an image that is not turned by its EXIF orientation. Throws DataError if its annotations
/// might refer to the upright image.
void refuse_unknown_orientation(const LazySample& sample, const std::string& image,
                                const ImageHeader& header);

}  // namespace feedline
