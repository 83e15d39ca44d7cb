#pragma once

#include <memory>

#include "executors/pim/host/runtime.h"
#include "plan/device.h"

namespace feedline::pim {

/// DPUs, for the engine. Hardware is first held to a known batch. Throws DeviceError.
std::shared_ptr<Device> open_device(const RuntimeOptions& options);

}  // namespace feedline::pim
