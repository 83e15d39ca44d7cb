#pragma once

#include <functional>
#include <optional>
#include <string>

#include "executors/remote/process_statuses.h"
#include "io/descriptor.h"
#include "pipeline/cache_plan.h"

namespace feedline {

/// The other end of a ProcessExecutor. It runs in a fork of the trainer, on the only thread.
struct ProcessWorker {
  const Pipeline& pipeline;
  const std::optional<CachePlan>& cache;
  ProcessStatus& status;
  /// Returns the front end's record of the exception behind an error message, or "".
  std::function<std::string(const std::string& reason)> describe_cause;
  /// Called before the last reply to each request, after which the process may be ended.
  std::function<void()> on_request_done;
  /// The loader's setting of that name.
  std::string index_file = {};

  /// Answers requests until the trainer closes `socket`.
  void serve(const Descriptor& socket) const;
};

}  // namespace feedline
