#pragma once

#include <memory>

#include "executors/pim/host/runtime.h"
#include "runtime/executor.h"

namespace feedline::pim {

/// DPUs, for the engine. Hardware is first held to a known batch. Throws DeviceError.
std::shared_ptr<Executor> open_device(const RuntimeOptions& options);

}  // namespace feedline::pim
