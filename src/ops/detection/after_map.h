#pragma once

#include <string>

#include "ops/operator.h"

// A Map's function sees only values, so what is known about them is carried around it.

namespace feedline {

/// Gives `lazy` the value that a function returned for it, and keeps what was declared.
void replace_value(LazyField& lazy, Field value);

/// For a field that a function has made: the lazy field that it got under another name and did not
/// return, or null.
const LazyField* find_renamed(const LazySample& before, const Sample& after, const Field& value);

/// The size of the field `name`, if that is the image on which boxes or keypoints lie in pixels.
std::optional<Size> annotated_size(LazySample& sample, const std::string& name);

/// The name of a text or file, such as "json", that may hold the sample's only annotations and that
/// the image has moved without. It is empty if there is none.
std::string stale_annotation_file(const LazySample& sample);
/// Throws ConfigError if a function that got the field `stale` has made boxes or keypoints.
void refuse_stale_points(const std::string& stale, const LazySample& result);

}  // namespace feedline
