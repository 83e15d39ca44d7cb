#pragma once

#include <string>

#include "ops/operator.h"

// Fields that look like annotations, but that nothing has declared to be any. Their format is
// unknown, so a step can neither move them nor leave them behind.

namespace feedline {

/// Whether the field is boxes, keypoints or a mask, or looks like one by its name and form.
bool is_annotation(const LazySample& sample, const std::string& name, const LazyField& lazy);

/// The header of a field that holds an undecoded image.
std::optional<ImageHeader> image_file_header(const LazyField& lazy);

/// For a step that moves an image. Throws ConfigError for any field that looks like an annotation,
/// and for arrays and image files of the image's `size`, unless that is empty. It marks the other
/// fields as left behind.
void check_unmoved_fields(const Operator& step, LazySample& sample, Size size);

/// For a step that makes an annotation of a field. Throws ConfigError if the image has moved
/// already.
void refuse_late_annotation(const Operator& step, const std::string& name, const LazyField& lazy);
/// For an array that a step is told to move. Throws ConfigError if it looks like boxes or
/// keypoints.
void refuse_undeclared_points(const Operator& step, const std::string& name, const LazyField& lazy);
/// Throws ConfigError, for a field that `LazyField::may_be_mask` marks.
[[noreturn]] void refuse_possible_mask(const Operator& step, const std::string& name);

}  // namespace feedline
