#pragma once

#include "plan/lazy_field.h"

namespace feedline {

/// Whether they differ only in sizes that padding evens out, which an image's channels are not.
bool can_pad_together(const Field& a, const Field& b);

/// Past the last axis if there is none.
size_t channel_axis(Kind kind, Layout layout, const Shape& shape);

/// The shape that each item of a list gets.
Shape padded_shape(const BatchField& field, const BatchPadding& padding);
Array pad(const Array& item, const Shape& shape, size_t channels_at, const Fill& fill);

/// Turns a list into a stack. Each item lies at the start of every axis of its place.
void pad_and_stack(BatchField& field, const BatchPadding& padding);

}  // namespace feedline
