#pragma once

#include <functional>

#include "plan/lazy_field.h"

namespace feedline {

/// Returns whether two fields differ only in sizes that padding evens out. It never pads channels.
bool can_pad_together(const Field& a, const Field& b);

/// Returns the axis of an image's channels, or the number of axes if there is no such axis.
size_t channel_axis(Kind kind, Layout layout, const Shape& shape);

/// Returns the shape to which each item of a list is padded.
Shape padded_shape(const BatchField& field, const BatchPadding& padding);
Array pad(const Array& item, const Shape& shape, size_t channels_at, const Fill& fill);

/// Writes a row of a stack. It is called once for each row, on any thread.
using RowWriter = std::function<void(int64_t row)>;

/// Turns a list into a stack, whose memory `allocate` gives. The result pads an item at the end of
/// every axis, writes it to its row, and frees it.
RowWriter pad_and_stack(BatchField& field, const BatchPadding& padding,
                        const std::function<std::shared_ptr<void>(size_t item_bytes)>& allocate);

}  // namespace feedline
