#pragma once

#include <cstdint>

#include "io/byte_reader.h"
#include "sources/arrow/record_batches.h"

namespace feedline::arrow {

/// Which buffers a scan copies into memory, so that reading a row needs the file only for the rest.
struct KeepRule {
  /// A buffer is kept if it has no more than this many bytes for each row,
  int64_t bytes_per_row = 0;
  /// until this many are kept in all.
  int64_t budget = 0;
  /// A buffer with no more than this many bytes for each row is kept whatever the budget.
  int64_t bytes_per_row_always_kept = 0;
};

/// Finds the record batches of a file in either of Arrow's IPC formats, and adds them to `batches`.
/// It reads only their metadata and what `rule` keeps, whereas Arrow reads a batch whole or maps
/// it.
///
/// Returns false if the buffers cannot be read in place, since they are compressed or big-endian.
/// Throws DataError if the file is damaged or cut off.
bool scan_ipc(ByteReader& file, const KeepRule& rule, RecordBatches& batches);

}  // namespace feedline::arrow
