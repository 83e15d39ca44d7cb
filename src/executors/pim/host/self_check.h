#pragma once

#include "executors/pim/host/runtime.h"

namespace feedline::pim {

/// Runs a small known batch, with work for every DPU and every image program. Throws DeviceError
/// unless it gives the reference's bytes.
void check_against_the_cpu(Runtime& runtime);

}  // namespace feedline::pim
