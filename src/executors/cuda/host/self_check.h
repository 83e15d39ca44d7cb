#pragma once

#include "executors/cuda/host/streams.h"

namespace feedline::cuda {

/// Runs a small known batch, unless this process has seen that GPU pass. Throws DeviceError if the
/// result is not the reference's.
void check_against_the_cpu(const std::shared_ptr<const Streams>& streams);

}  // namespace feedline::cuda
