#pragma once

#include "executors/cuda/host/launcher.h"
#include "executors/cuda/host/lowering/lower.h"
#include "plan/lazy_field.h"

// What becomes of one field on its way to a GPU.

namespace feedline::cuda {

/// Assigns what is pending so far to the CPU, but for an image's steps from its first conversion
/// on, so that bytes cross the bus and not floats. Unless `is_last`, more steps may follow.
void assign_to_cpu(LazyField& lazy, Backend& cpu, bool is_last);

/// Does the CPU's part, and gives the recipe for the rest, which stays pending. Nothing if the GPU
/// cannot run it, or it does not fit. With `fetched`, the result is to come back to the host.
std::optional<Lowered> lower(LazyField& lazy, Backend& cpu, IndexStore& indexes,
                             const Workspace& workspace, bool fetched);

}  // namespace feedline::cuda
