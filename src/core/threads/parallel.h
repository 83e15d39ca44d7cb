#pragma once

#include <cstdint>
#include <functional>

namespace feedline {

/// Runs `task` for each number below `count`, on threads that last only for this call. If tasks
/// throw, it rethrows the exception of the lowest number. `check_interrupt` works inside the tasks
/// too.
void parallel_for(int64_t count, const std::function<void(int64_t)>& task);
/// Like the above, but on at most `threads` threads.
void parallel_for(int64_t count, int64_t threads, const std::function<void(int64_t)>& task);

}  // namespace feedline
