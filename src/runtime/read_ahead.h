#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "core/threads/thread_group.h"
#include "runtime/executor.h"
#include "runtime/slot_queue.h"

namespace feedline {

/// The end of the chain of executors. It gives each job to the worker threads, or to fetcher
/// threads that wait for storage so that the workers do not have to.
///
/// A sample in the page cache is quickest for a worker to read by itself. So by default fetchers
/// are used only while reads really block, and there are as many as it takes to hide that.
class ReadAhead final : public Executor, public std::enable_shared_from_this<ReadAhead> {
 public:
  /// Records whether the read in its scope had to wait.
  class ReadTimer {
   public:
    explicit ReadTimer(ReadAhead& owner);
    ReadTimer(const ReadTimer&) = delete;
    ReadTimer& operator=(const ReadTimer&) = delete;
    ~ReadTimer();

   private:
    ReadAhead& owner_;
    Clock::time_point start_;
    int64_t waits_before_ = -1;
  };

  /// With `setting`, up to that many fetchers always read. It asks for at most `most_ahead` samples
  /// to be prefetched.
  ReadAhead(std::optional<int> setting, bool reads_storage, int64_t most_ahead);
  /// Sets the number of worker threads to keep fed. It must be called before the first job.
  void set_workers(int workers);

  void submit(const std::shared_ptr<Job>& job) override;
  int64_t batches_ahead(int64_t batch_size, int64_t sample_bytes) const override;
  /// Counts a fetched sample as waiting for a worker, until the result is destroyed.
  std::shared_ptr<void> add_to_backlog(int64_t bytes);

  /// Returns whether fetchers do the reading just now.
  bool uses_fetchers() const { return uses_fetchers_ && fetchers_ > 0; }
  int fetchers() const { return fetchers_; }
  /// Ends the fetcher threads. After `timeout`, it detaches those that still wait for a read.
  void stop_fetchers(std::optional<Clock::duration> timeout);

 private:
  struct OpenJob {
    std::shared_ptr<SlotQueue> slots;
    std::weak_ptr<Job> job;
  };
  struct Backlog {
    std::atomic<int64_t> samples = 0;
    std::atomic<int64_t> bytes = 0;
  };

  void record_read(bool has_waited);
  void run_fetcher();
  // The caller of these four must hold the mutex.
  bool add_fetcher();
  void give_jobs_to_fetchers();
  void wake_one_fetcher();
  bool has_unread();

  const std::optional<int> setting_;
  const bool is_automatic_;
  const int64_t most_ahead_;
  int workers_ = 1;
  std::atomic<bool> uses_fetchers_;
  /// Rises with each read that waits, and falls with each that does not.
  std::atomic<int> wait_score_ = 0;
  std::atomic<bool> was_slow_ = true;
  std::atomic<int> fetchers_ = 0;
  const std::shared_ptr<Backlog> backlog_ = std::make_shared<Backlog>();

  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::deque<OpenJob> jobs_;
  int most_fetchers_ = 0;
  int idle_ = 0;
  bool is_stopping_ = false;
  ThreadGroup threads_;
};

}  // namespace feedline
