#pragma once

#include <optional>

#include "executors/pim/host/task.h"
#include "plan/chain.h"

namespace feedline {

class IndexStore;

namespace pim {

/// What a DPU must do to fill `out`, which has the chain's type and shape. Nothing if DPUs cannot
/// run the chain, as with a file that is not a clean, sequential JPEG. The task shares the memory
/// of `out` and of the chain's origin, and needs neither the chain nor `store`, which may be null.
std::optional<Task> lower(const Chain& chain, const Array& out, IndexStore* store);

}  // namespace pim
}  // namespace feedline
