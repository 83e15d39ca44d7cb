#pragma once

#include <span>

#include "plan/chain.h"

// Between arrays and the layout of an image in MRAM.

namespace feedline::pim {

/// `pixels` is uint8, and has `type`.
void write_planes(const Array& pixels, const ImageType& type, Layout layout, Rect window,
                  std::span<uint8_t> planes);

/// `out` has `type`.
void read_planes(std::span<const uint8_t> planes, const ImageType& type, Layout layout,
                 const Array& out);

}  // namespace feedline::pim
