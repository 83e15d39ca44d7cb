#pragma once

#include "core/packing.h"
#include "runtime/batch_sink.h"

namespace feedline {

/// Serializes a batch on the CPU. Arrays that already lie within `begun` are not copied.
Packer pack_batch(const AssembledBatch& assembled, std::string_view begun = {});
/// Returns a batch whose arrays point into `block`.
AssembledBatch unpack_batch(Array block);

}  // namespace feedline
