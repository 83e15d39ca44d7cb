#pragma once

#include "feedline/source.h"
#include "sources/arrow/table_options.h"

namespace feedline::arrow {

/// Opens Parquet files as a `Stream`. It reads only the footer of the first file that is readable.
SourcePtr parquet_stream(TableOptions options);

}  // namespace feedline::arrow
