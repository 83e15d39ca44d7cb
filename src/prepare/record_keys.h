#pragma once

#include <string_view>

// The features that a prepared record has besides those of `write_fields`.

namespace feedline::record_key {

inline constexpr std::string_view kIndex = "feedline/index";
/// How many of the manifest's steps the sample has been through. The reader applies the others.
inline constexpr std::string_view kSteps = "feedline/steps";
/// Why the sample is bad. It then has no fields.
inline constexpr std::string_view kError = "feedline/error";
/// The size of the unpacked JPEG that ends the record, if there is one.
inline constexpr std::string_view kUnpackedBytes = "feedline/unpacked_bytes";

}  // namespace feedline::record_key
