#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "plan/lazy_field.h"
#include "prepare/shard_index.h"
#include "sources/records/example_writer.h"

// A record with an unpacked JPEG is two Examples, which a protobuf parser merges into one. The
// second has only that file. So the first can be parsed without reading the file's rows.

namespace feedline {

struct UnpackedField {
  std::string name;
  Array file;
};

/// Unpacks the JPEG that a field of `sample` is waiting to decode. Returns nothing if there is
/// none, if the result would give other pixels, or if storing the pixels takes less room. Throws
/// DataError for a damaged JPEG.
std::optional<UnpackedField> unpack_pending_jpeg(const LazySample& sample, Backend& backend);

/// Sets `record` to `others` followed by the file. Returns the size of all that comes before the
/// file's rows.
int64_t finish_with_unpacked(example::Writer& others, const UnpackedField& unpacked,
                             std::string& record);

/// Describes the head of a frame. `record_head_bytes` is what `finish_with_unpacked` returned, or
/// 0.
FrameHead head_of_frame(std::string_view frame, int64_t record_head_bytes);
/// Returns the first Example in the start of a record. Throws DataError if there is none.
std::string_view first_example(std::string_view record);

}  // namespace feedline
