#pragma once

#include "executors/cuda/host/launcher.h"
#include "executors/cuda/host/lowering/lower.h"
#include "plan/lazy_field.h"

// Divides one field's pending work between the CPU and a GPU.

namespace feedline::cuda {

/// Assigns the work that is pending so far to the CPU. An image's steps from its first conversion
/// on stay with the GPU, so that bytes cross the bus and not floats. `is_last` says that no more
/// steps will follow.
void assign_to_cpu(LazyField& lazy, Backend& cpu, bool is_last);

/// Does the CPU's part, and returns the program for the rest, which stays pending. Returns nothing
/// if the GPU cannot run it, or it does not fit the workspace. `reads_back` says that the result
/// will be copied back to the host.
std::optional<Lowered> lower(LazyField& lazy, Backend& cpu, IndexStore& indexes,
                             const Workspace& workspace, bool reads_back);

}  // namespace feedline::cuda
