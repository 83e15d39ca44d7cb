#pragma once

#include <cstdint>
#include <functional>

namespace feedline {

/// Runs `task` for each number below `count`, on threads that last only for this call. It throws
/// what the first task in order threw. `check_interrupt` works in the tasks as it does here.
void parallel_for(int64_t count, const std::function<void(int64_t)>& task);
/// The same, on at most `threads`.
void parallel_for(int64_t count, int64_t threads, const std::function<void(int64_t)>& task);

}  // namespace feedline
