#pragma once

#include <string>

#include "ops/operator.h"

// How an image's EXIF orientation bears on its annotations.

namespace feedline {

/// Appends what turns an image of that orientation upright.
void turn_upright(Chain& chain, int orientation);

/// Turns the sample's annotations as the field `image` has just been turned. `header` is as in the
/// file.
void turn_annotations(const Operator& step, LazySample& sample, const std::string& image,
                      const ImageHeader& header);

/// For an image that is left as it is stored. Throws DataError if its annotations may well be of
/// the upright image.
void refuse_unknown_orientation(const LazySample& sample, const std::string& image,
                                const ImageHeader& header);

}  // namespace feedline
