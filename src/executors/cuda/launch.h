#pragma once

#include <cstdint>

namespace feedline::cuda {

/// The only argument of every kernel: a list of jobs, which may differ in their numbers of blocks.
struct Launch {
  const void* jobs;
  /// The number of each job's first block, in ascending order.
  const int32_t* first_blocks;
  int32_t job_count;
};

}  // namespace feedline::cuda
