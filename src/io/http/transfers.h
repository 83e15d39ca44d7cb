#pragma once

#include <optional>

#include "core/threads/clock.h"
#include "io/http/libcurl.h"

// A few threads run the transfers of the whole process, and keep their connections open.

namespace feedline::remote {

/// Runs the transfer that `easy` is set up for, and calls `check_interrupt` while it waits. Returns
/// nothing if `deadline` passes first. The handle's callbacks run on another thread, and may move
/// the deadline. The caller must hold one of the `request_slots`.
std::optional<CURLcode> run_transfer(CURL* easy, const Clock::time_point& deadline);

/// Ends each of the threads that has no transfer, and closes its connections.
void close_idle_connections();

}  // namespace feedline::remote
