#pragma once

#include <span>

#include "feedline/array.h"

// An array's rows are its parts along the first axis.

namespace feedline {

/// `count` rows from `first` on, in the same memory.
Array slice_rows(const Array& array, int64_t first, int64_t count);
/// A copy of those rows.
Array take_rows(const Array& array, std::span<const int64_t> rows);

}  // namespace feedline
