#pragma once

#include <mutex>

namespace feedline::remote {

/// Guards this folder's tables, and is never held across a request. `fork` waits for it, so that a
/// child finds the tables whole: it needs the credentials in them.
std::unique_lock<std::mutex> lock_tables();

}  // namespace feedline::remote
