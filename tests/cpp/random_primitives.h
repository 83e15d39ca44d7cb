#pragma once

#include "support.h"

// Primitives with random parameters, far wilder than operators make, for any back end's tests.

namespace feedline::test {

Resample random_resample(Dice& dice, Size size);
Normalize random_normalize(Dice& dice, int channels);
Warp random_warp(Dice& dice, const ImageType& type);
Erase random_erase(Dice& dice, const ImageType& type);
/// Returns a random warp, filter, colour change or erasure that suits `type`.
Primitive random_augmentation(Dice& dice, const ImageType& type);

void append_random_primitive(Dice& dice, Chain& chain);

}  // namespace feedline::test
