#pragma once

#include <string>

#include "ops/operator.h"

// Detects fields that look like annotations but have not been declared as any. Their format is
// unknown, so a geometric step cannot move them, and leaving them unmoved would silently misalign
// them. So it raises an error that asks for a declaration.

namespace feedline {

/// Returns whether the field is boxes, keypoints or a mask, or looks like one by its name and
/// shape.
bool is_annotation(const LazySample& sample, const std::string& name, const LazyField& lazy);

/// Returns the header of the image file that the field holds, or nothing if it holds none.
std::optional<ImageHeader> image_file_header(const LazyField& lazy);

/// Checks the fields that a geometric step does not move. Throws ConfigError for one that looks
/// like an annotation, and for an array or image file of the image's `size`, unless that is empty.
/// Sets `missed_geometric_step` on the other undeclared fields.
void check_unmoved_fields(const Operator& step, LazySample& sample, Size size);

/// Throws ConfigError if the image has already moved without this field. A step calls it before it
/// turns the field into an annotation.
void refuse_late_annotation(const Operator& step, const std::string& name, const LazyField& lazy);
/// Throws ConfigError if an array that `field=` names as an image looks like boxes or keypoints.
void refuse_undeclared_points(const Operator& step, const std::string& name, const LazyField& lazy);
/// Throws a ConfigError that asks whether the field, which has `may_be_mask` set, is a mask or an
/// image.
[[noreturn]] void refuse_possible_mask(const Operator& step, const std::string& name);

}  // namespace feedline
