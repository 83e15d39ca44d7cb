#pragma once

#include "plan/primitives.h"

namespace feedline::cpu {

/// Implements `Backend::mix`. Returns false, and does nothing, for a type that has no vector code
/// on this processor.
bool mix_stack(const Array& stack, Partner partner, float own, float other);

}  // namespace feedline::cpu
