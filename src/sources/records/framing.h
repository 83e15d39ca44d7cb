#pragma once

#include <string_view>

#include "sources/records/byte_reader.h"
#include "sources/records/shard_table.h"

// A TFRecord file is a run of frames: a length, its checksum, the record, and its checksum.

namespace feedline {

bool starts_with_frame(std::string_view head);

/// Finds the frames from their lengths alone. Throws DataError with the offset.
ShardTable scan_frames(ByteReader& file);

/// The record in a whole frame of at most 2 GiB. Throws DataError if a checksum fails.
std::string_view unframe(std::string_view frame);

}  // namespace feedline
