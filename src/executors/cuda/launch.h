#pragma once

#include <cstdint>

namespace feedline::cuda {

/// The one argument of every kernel: its jobs, each of which may be of another size.
struct Launch {
  const void* jobs;
  /// For each job, the number of its first block. They rise.
  const int32_t* first_blocks;
  int32_t job_count;
};

}  // namespace feedline::cuda
