#pragma once

#include <vector>

#include "feedline/source.h"
#include "sources/arrow/table_fields.h"

namespace feedline::arrow {

/// Returns the fields of one row of a `Parquet` or `Arrow` source, each with its cell. Unlike
/// `Source::read`, it takes rows that have nulls. Throws Error for any other source.
std::vector<std::pair<const TableField*, Cell>> cells_of_row(const Source& source, int64_t index);

}  // namespace feedline::arrow
