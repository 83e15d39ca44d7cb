#pragma once

#include <mutex>

namespace feedline::remote {

/// Locks all process-wide state of remote storage: credentials, routes, connections and the like.
/// It is never held across a request. `fork` waits for it, so that a child finds the state
/// consistent and can use the credentials.
std::unique_lock<std::mutex> lock_remote_state();

}  // namespace feedline::remote
