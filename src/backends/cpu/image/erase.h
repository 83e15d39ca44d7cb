#pragma once

#include "feedline/sample.h"
#include "plan/primitives.h"

namespace feedline::cpu {

/// Erases part of a finished image of any type.
void erase_in_place(const Erase& erase, const ImageType& type, Layout layout, const Array& image);

}  // namespace feedline::cpu
