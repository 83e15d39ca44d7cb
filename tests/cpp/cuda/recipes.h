#pragma once

#include "executors/cuda/host/pending_batch.h"
#include "support.h"

// For the tests that hold kernels to the reference. A job's `values` give its output's type and
// shape.

namespace feedline::test {

/// With an allocation of the exact size for each buffer, so that ASan sees any stray access, and
/// with the output as badly aligned as it may be.
Array run_alone(const cuda::Item& job);

struct Together {
  std::vector<Array> results;
  int64_t launches = 0;
  int64_t bytes_to_gpu = 0;
};

/// As a loader runs them: by the executor, in shared launches, in the workspace of that cap.
Together run_together(std::span<const cuda::Item> jobs, int64_t cap = 256'000'000);

}  // namespace feedline::test
