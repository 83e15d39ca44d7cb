#pragma once

#include <span>

#include "feedline/array.h"

// An array's rows are its parts along the first axis.

namespace feedline {

/// Returns a view of `count` rows, starting at `first`.
Array slice_rows(const Array& array, int64_t first, int64_t count);
/// Returns a copy of the listed rows.
Array take_rows(const Array& array, std::span<const int64_t> rows);

}  // namespace feedline
