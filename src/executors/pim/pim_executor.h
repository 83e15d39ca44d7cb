#pragma once

#include <memory>

#include "executors/pim/host/runtime.h"
#include "runtime/executor.h"

namespace feedline::pim {

/// Loads the module, and returns an executor that runs samples on DPUs. Throws DeviceError.
std::shared_ptr<Executor> open_executor(const RuntimeOptions& options);

}  // namespace feedline::pim
