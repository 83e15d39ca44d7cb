#pragma once

#include "executors/cuda/host/streams.h"

namespace feedline::cuda {

/// Runs a small known batch, unless this GPU has already passed in this process. Throws DeviceError
/// if the result differs from the reference back end's.
void check_against_the_cpu(const std::shared_ptr<const Streams>& streams);

}  // namespace feedline::cuda
