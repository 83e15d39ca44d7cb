#pragma once

#include <string>
#include <string_view>

namespace feedline::remote {

// Both functions return 32 raw bytes. They are meant for short texts.
std::string sha256(std::string_view text);
std::string hmac_sha256(std::string_view key, std::string_view text);

}  // namespace feedline::remote
