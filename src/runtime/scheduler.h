#pragma once

#include <memory>
#include <optional>

#include "core/threads/thread_group.h"
#include "runtime/job.h"

namespace feedline {

/// The worker threads. Each takes one sample at a time from the oldest batch that has any left,
/// so a slow image holds up one thread, and the others go on to later batches.
class Scheduler {
 public:
  /// A worker with nothing to do calls `find_work`, which returns whether it has opened a slot.
  Scheduler(int threads, const std::shared_ptr<IndexStore>& indexes,
            std::function<bool()> find_work = nullptr);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler() { stop(std::nullopt); }

  int threads() const { return thread_count_; }
  /// The workers start on it once its slots are opened.
  void submit(std::shared_ptr<Job> job);
  /// Whether a worker has nothing to do.
  bool is_starving() const;
  /// Whether all are.
  bool is_idle() const;
  /// Returns when `job` is done, after `patience`, or if asked, when a worker runs out of work.
  void wait(const Job& job, bool until_starving, Clock::duration patience) const;

  /// Waits for the samples in hand. After `patience`, it leaves their threads to end by themselves.
  void stop(std::optional<Clock::duration> patience);

 private:
  struct Queue;

  std::shared_ptr<Queue> queue_;
  int thread_count_;
  ThreadGroup threads_;
};

}  // namespace feedline
