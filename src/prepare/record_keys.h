#pragma once

#include <string_view>

// What a prepared record has beside the features of `write_fields`.

namespace feedline::record_key {

inline constexpr std::string_view kIndex = "feedline/index";
/// How many of the manifest's steps it has been through. The reader applies the others.
inline constexpr std::string_view kSteps = "feedline/steps";
/// Why the sample is bad. It then has no fields.
inline constexpr std::string_view kError = "feedline/error";

}  // namespace feedline::record_key
