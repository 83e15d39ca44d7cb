#pragma once

#include "plan/chain.h"

namespace feedline::cuda {

/// Returns host memory for data that a worker thread has decoded, until the GpuSubmitter copies it.
/// Each thread reuses its own buffers, since fresh pages can cost more than the decoding.
std::shared_ptr<void> acquire_host_buffer(size_t bytes);

/// Computes `window` of the chain's result on the CPU, as planes in a buffer from
/// acquire_host_buffer.
Array compute_planes(Chain chain, Rect window, Backend& cpu);

}  // namespace feedline::cuda
