#pragma once

#include <string>
#include <string_view>

#include "plan/lazy_field.h"
#include "prepare/record_features.h"
#include "sources/records/example_writer.h"

// Stores a partial sample as the features of an Example, with all that later steps need to know
// about it. docs/reference/formats.md describes the format. Every function may throw DataError.

namespace feedline {

/// Adds the sample's features to `record`. Nothing in `sample` may be pending, and no step that
/// decides batching may have run. The value of an unpacked JPEG is left to unpacked_record.h, both
/// here and in `read_fields`.
void write_fields(const LazySample& sample, example::Writer& record);
/// Returns the stored fields. Their arrays are copies, which do not point into the record.
LazySample read_fields(const Features& record);

/// Describes all of a field except its shape and values, in words such as "image uint8 fixed_size".
std::string form_of(const LazyField& lazy);
/// Returns a field that `form` describes. Its array has no memory.
LazyField field_of_form(std::string_view form, Shape shape);

}  // namespace feedline
