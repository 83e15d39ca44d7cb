#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include "core/threads/thread_group.h"
#include "executors/sharing/shared_batch_table.h"
#include "runtime/batch_job.h"

namespace feedline {

/// What a loader's `share` comes to.
struct SharePlan {
  /// Equal for loaders whose batches are, on one rank. Each batch's name adds its order.
  uint64_t key = 0;
  int64_t memory = 0;
};

/// Throws ConfigError unless all Python code is pure, and can be told from other jobs' code.
void check_shareable(const Pipeline& pipeline);

SharePlan plan_sharing(const Pipeline& pipeline, const Settings& settings, World world,
                       const std::optional<FittedSampler>& sampling);

/// Gets each of a loader's batches from another job, or else has it made here and passes it on. A
/// thread of its own does the asking, so neither the workers nor the consumer wait for the others.
class Sharing {
 public:
  /// It makes `at_once` batches at a time, or more if `intake` needs them. Throws Error.
  Sharing(const SharePlan& plan, int at_once, std::shared_ptr<Intake> intake);
  Sharing(const Sharing&) = delete;
  Sharing& operator=(const Sharing&) = delete;
  ~Sharing() { stop(); }

  /// For a job that is not open yet.
  void add(const std::shared_ptr<BatchJob>& job);

  int members() const { return board_->members(); }
  /// Why nothing is shared, or "".
  std::string problem() const;
  void stop();

 private:
  struct SharingClient;

  std::shared_ptr<SharedBatchTable> board_;
  std::shared_ptr<SharingClient> liaison_;
  ThreadGroup thread_;
};

}  // namespace feedline
