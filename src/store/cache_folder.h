#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace feedline {

/// Returns FEEDLINE_CACHE_DIR, or else feedline's subfolder of the user's cache folder. It may not
/// exist yet. The result is empty if the user has no home folder.
std::string cache_folder();

/// Returns whether the disk of this open file has too little room left for a cache to grow.
bool is_nearly_full(int descriptor);

/// Parses a size such as "500MB", "1.5 GiB" or "0" into bytes. `what` names it in an error.
int64_t parse_byte_size(std::string_view text, std::string_view what);

}  // namespace feedline
