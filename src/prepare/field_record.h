#pragma once

#include <string>
#include <string_view>

#include "plan/lazy_field.h"
#include "prepare/record_features.h"
#include "sources/records/example_writer.h"

// A half-made sample as the features of an Example, with all that later operators need to know of
// it. docs/reference/formats.md describes it. All of this throws DataError.

namespace feedline {

/// Nothing in `sample` may be pending, and no step that decides batching may have run.
void write_fields(const LazySample& sample, example::Writer& record);
/// The arrays have memory of their own.
LazySample read_fields(const Features& record);

/// All about a field but its shape and values, as words: "image uint8 fixed_size".
std::string form_of(const LazyField& lazy);
/// A field of that form, whose array has no memory.
LazyField field_of_form(std::string_view form, Shape shape);

}  // namespace feedline
