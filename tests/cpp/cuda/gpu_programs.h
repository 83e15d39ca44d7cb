#pragma once

#include "executors/cuda/host/pending_batch.h"
#include "support.h"

// Helpers for the tests that compare kernels with the reference back end. A job's `values` give its
// output's type and shape.

namespace feedline::test {

/// Runs one program. Each buffer is an allocation of its exact size, so that ASan sees any stray
/// access, and the output has the worst alignment that is allowed.
Array run_alone(const cuda::Item& job);

struct Together {
  std::vector<Array> results;
  int64_t launches = 0;
  int64_t bytes_to_gpu = 0;
};

/// Runs programs as a loader does: through a Launcher, in common launches, in the workspace for
/// `cap`.
Together run_together(std::span<const cuda::Item> jobs, int64_t cap = 256'000'000);

}  // namespace feedline::test
