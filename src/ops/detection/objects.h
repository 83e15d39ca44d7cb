#pragma once

#include <span>
#include <vector>

#include "plan/lazy_field.h"

// The fields that have a row for each of a sample's boxes.

namespace feedline {

/// Whether it is an empty list, which does not show what it is a list of.
bool is_empty_list(const Field& field);

/// Beside boxes: whether the field's name says that it has a row for each. The data plays no part,
/// so the answer is the same for all samples.
bool is_per_object(std::string_view name, const LazyField& lazy);

/// The number of rows, strings or stacked masks, or -1 for a field that has none.
int64_t rows_of(LazyField& lazy);
/// Keeps only these rows, in rising order.
void keep_rows(LazyField& lazy, std::span<const int64_t> kept);

/// For each of the `count` boxes, whether a field such as "iscrowd" marks it.
std::vector<bool> find_crowds(const LazySample& sample, int64_t count);

/// Whether the sample has at least one box.
bool has_objects(const LazySample& sample);
/// Gives `sample`, if it has no objects, each per-object field of `model` that it lacks or has as
/// an empty list of no type. Nothing may be pending in either.
void add_empty_objects(LazySample& sample, const LazySample& model);

}  // namespace feedline
