#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "io/sequential_reader.h"
#include "store/shard_table.h"

// A TFRecord file is a sequence of frames. Each has a length, its checksum, the record, and the
// record's checksum.

namespace feedline {

// What a frame has before its record, and after it.
inline constexpr int64_t kFrameStartBytes = 12;
inline constexpr int64_t kFrameEndBytes = 4;

inline constexpr const char* kNotTfrecord =
    "it is not a TFRecord file: there is no record at offset 0";

bool starts_with_frame(std::string_view head);

/// Finds the frames from their lengths alone, and notes their checksums. Throws DataError with the
/// offset.
ShardTable scan_frames(ByteReader& file);

/// Passes the offset and the bytes of each frame from `offset` on to `take`. Throws DataError at a
/// damaged length, or if the file is cut off.
void split_frames(SequentialReader& file, int64_t offset,
                  const std::function<void(int64_t, std::string_view)>& take);

/// Returns the record in a whole frame of at most 2 GiB. Throws DataError if a checksum fails.
std::string_view unframe(std::string_view frame);

/// Appends the frame of a record of less than 2 GiB.
void append_frame(std::string_view record, std::string& file);

/// Returns the frame at `offset`. If it is incomplete, this returns what there is, which `unframe`
/// then rejects.
std::string_view view_frame(ByteReader& file, int64_t offset);

}  // namespace feedline
