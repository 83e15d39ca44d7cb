#pragma once

#include <span>

namespace feedline::cuda {

/// The compiled kernels: a fat binary for each header. The build writes this function.
std::span<const void* const> kernel_images();

}  // namespace feedline::cuda
