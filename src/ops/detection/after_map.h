#pragma once

#include <string>

#include "ops/operator.h"

// A Map's function sees only values. These functions carry what is known about each field, such as
// its box format, over to the function's result.

namespace feedline {

/// Stores the value that the function returned in `lazy`, and keeps what was declared about the
/// field.
void replace_value(LazyField& lazy, Field value);

/// Returns the input field that the function renamed to make `value`: one with the same contents
/// that is missing from its result. Returns null if there is none.
const LazyField* find_renamed(const LazySample& before, const Sample& after, const Field& value);

/// Returns the size of the field `name` if it is the sample's first image and there are boxes or
/// keypoints in pixels.
std::optional<Size> annotated_size(LazySample& sample, const std::string& name);

/// Returns the name of a text or bytes field, such as "json", that may hold the sample's only
/// annotations but has not moved with the image. Returns "" if there is none.
std::string stale_annotation_file(const LazySample& sample);
/// Throws ConfigError if `stale` names such a field and the function's result has boxes or
/// keypoints, which were probably parsed from it.
void refuse_stale_points(const std::string& stale, const LazySample& result);

}  // namespace feedline
