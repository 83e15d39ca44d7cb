#pragma once

#include <span>

#include "plan/chain.h"

// Converts between arrays and the planar layout of an image in MRAM.

namespace feedline::pim {

/// Copies `window` of the uint8 image `pixels`, which has `type` and `layout`, into `planes`.
void write_planes(const Array& pixels, const ImageType& type, Layout layout, Rect window,
                  std::span<uint8_t> planes);

/// Copies `planes` into the image `out`, which has `type` and `layout`.
void read_planes(std::span<const uint8_t> planes, const ImageType& type, Layout layout,
                 const Array& out);

}  // namespace feedline::pim
