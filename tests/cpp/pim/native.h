#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "executors/pim/dpu/job.h"

namespace feedline::test {

/// Runs a program's native build. Only one may run at a time. MRAM beyond `mram` reads as poison.
void run_native(std::string_view program, const FlLaunch& launch, std::span<uint8_t> mram);

}  // namespace feedline::test
