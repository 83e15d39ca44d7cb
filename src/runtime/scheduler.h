#pragma once

#include <memory>
#include <optional>

#include "core/threads/thread_group.h"
#include "runtime/job.h"

namespace feedline {

/// The pool of worker threads. Each takes samples from the oldest job that has any left, so a slow
/// image holds up one thread while the others go on to later jobs. Between jobs, they help with the
/// shared loops of those that are finishing a batch.
class Scheduler {
 public:
  Scheduler(int threads, const PipelineContext& context);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler() { stop(std::nullopt); }

  int threads() const { return thread_count_; }
  /// Queues a job. The workers start on it once its slots are opened.
  void submit(std::shared_ptr<Job> job);
  /// Returns whether a worker has nothing to do.
  bool is_starving() const;
  /// Returns whether all workers have nothing to do.
  bool is_idle() const;
  /// Waits until `job` is done or `timeout` has passed. With `until_starving`, it also returns when
  /// a worker runs out of work.
  void wait(const Job& job, bool until_starving, Clock::duration timeout) const;

  /// Waits for the samples that workers are busy with. After `timeout`, it detaches their threads.
  void stop(std::optional<Clock::duration> timeout);

 private:
  struct Queue;

  std::shared_ptr<Queue> queue_;
  int thread_count_;
  ThreadGroup threads_;
};

}  // namespace feedline
