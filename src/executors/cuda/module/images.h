#pragma once

#include <span>

namespace feedline::cuda {

/// Returns the compiled kernels, as one fat binary for each header. The build generates this
/// function.
std::span<const void* const> kernel_images();

}  // namespace feedline::cuda
