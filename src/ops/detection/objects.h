#pragma once

#include <span>
#include <vector>

#include "plan/lazy_field.h"

// The fields that have a row for each of a sample's boxes.

namespace feedline {

/// Returns whether the field is an empty list, whose element type is therefore unknown.
bool is_empty_list(const Field& field);

/// In a sample with boxes, returns whether the field's name says that it has a row for each box.
/// The data is ignored, so that the answer is the same for all samples.
bool is_per_object(std::string_view name, const LazyField& lazy);

/// Returns the field's number of rows, strings or stacked masks, or -1 if it has no such axis.
int64_t rows_of(LazyField& lazy);
/// Drops all rows but `kept`, which is sorted.
void keep_rows(LazyField& lazy, std::span<const int64_t> kept);

/// Returns, for each of the `count` boxes, whether a field such as "iscrowd" marks it.
std::vector<bool> find_crowds(const LazySample& sample, int64_t count);

/// Whether the sample has at least one box.
bool has_objects(const LazySample& sample);
/// If `sample` has no objects, gives it an empty version of each per-object field of `model` that
/// it lacks or has only as an untyped empty list. Nothing may be pending in either sample.
void add_empty_objects(LazySample& sample, const LazySample& model);

}  // namespace feedline
