#pragma once

#include "plan/draft.h"

namespace feedline {

/// Whether they differ only in sizes that padding evens out, which an image's channels are not.
bool can_pad_together(const Field& a, const Field& b);

/// Turns a list into a stack. Each item lies at the start of every axis of its place.
void pad_and_stack(BatchField& field, const BatchPadding& padding);

}  // namespace feedline
