#pragma once

#include <optional>

#include "executors/pim/host/task.h"
#include "plan/chain.h"

namespace feedline {

class IndexStore;

namespace pim {

/// Returns the task that makes a DPU fill `out`, which has the chain's type and shape. Returns
/// nothing if DPUs cannot run the chain, as with a file that is not a clean, sequential JPEG. The
/// task keeps `out` and the chain's origin alive, and needs neither the chain nor `store`, which
/// may be null.
std::optional<Task> lower(const Chain& chain, const Array& out, IndexStore* store);

}  // namespace pim
}  // namespace feedline
