#pragma once

#include <cstdint>
#include <string_view>

#include "feedline/array.h"

// Objects that are stored with Content-Encoding: gzip, as `gcloud storage cp -Z` leaves them.

namespace feedline::remote {

/// Returns whether the name says that the file itself is gzip. Servers often label such a file as
/// encoded, but its reader expects it still compressed.
bool has_gzip_name(std::string_view url);

/// Returns the first `at_most` bytes that `stored` decodes to. Bytes that are wrongly labelled, and
/// are not gzip at all, stay as they are. Throws DataError if they are damaged or decode to too
/// much.
Array decode_gzip(const Array& stored, int64_t at_most);

}  // namespace feedline::remote
