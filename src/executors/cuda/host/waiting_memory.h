#pragma once

#include "plan/chain.h"

namespace feedline::cuda {

/// Memory for what a worker has decoded, while it awaits the courier. Each worker reuses its own,
/// since fresh pages can cost more than the decoding.
std::shared_ptr<void> waiting_memory(size_t bytes);

/// Has the CPU make that window of the chain's result, as planes in such memory.
Array compute_planes(Chain chain, Rect window, Backend& cpu);

}  // namespace feedline::cuda
