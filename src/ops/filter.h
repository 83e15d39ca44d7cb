#pragma once

#include <exception>
#include <vector>

#include "feedline/op.h"

namespace feedline {

/// Thrown by a Filter for a sample that it does not keep.
struct SampleDropped : std::exception {};

/// Returns the number of steps up to and including the last Filter, or 0 if there is none. Throws
/// ConfigError for a Filter within another operator.
size_t steps_through_last_filter(const std::vector<Op>& ops);

}  // namespace feedline
