#pragma once

#include "feedline/array.h"

namespace feedline::cpu {

/// Does as `Backend::mix`, or returns false for a type that has no vector code on this processor.
bool mix_stack(const Array& stack, float own, float other);

}  // namespace feedline::cpu
