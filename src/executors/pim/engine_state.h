#pragma once

#include <memory>

#include "plan/chain.h"

// The module can call the engine's functions, but cannot reach its variables and virtual tables,
// and the build fails if it tries. These functions, which are part of the engine, do that for it.

namespace feedline::pim {

bool has_jpeg_codec(const ImageHeader& header);

/// Throws if the caller on this thread was interrupted, as by Ctrl-C.
void check_caller_interrupt();

std::unique_ptr<Backend> make_reference_backend();

}  // namespace feedline::pim
