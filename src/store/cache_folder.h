#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace feedline {

/// FEEDLINE_CACHE_DIR, or else feedline's part of the user's cache folder. It may not exist yet.
/// Empty if the user has no home.
std::string cache_folder();

/// Whether the disk of this open file has too little room left for a cache to take more.
bool is_nearly_full(int descriptor);

/// The bytes in a size such as "500MB", "1.5 GiB" or "0". `what` names it in an error.
int64_t parse_byte_size(std::string_view text, std::string_view what);

}  // namespace feedline
