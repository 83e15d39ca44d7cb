#pragma once

#include "executors/pim/host/runtime.h"

namespace feedline::pim {

/// Runs a small known batch, with work for every DPU and every image program. Throws DeviceError
/// unless the results equal the reference back end's.
void check_against_the_cpu(Runtime& runtime);

}  // namespace feedline::pim
