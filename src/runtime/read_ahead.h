#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "core/threads/fibers.h"
#include "core/threads/thread_group.h"
#include "feedline/source.h"
#include "io/read_monitor.h"
#include "runtime/executor.h"
#include "runtime/slot_queue.h"

namespace feedline {

/// The end of the chain of executors. It gives each job to the worker threads, or to fetchers that
/// wait for storage so that the workers do not have to.
///
/// A sample in the page cache is quickest for a worker to read by itself. So by default fetchers
/// are used only while reads really block, and there are as many as it takes to hide that. Each
/// has one read in flight. A fetcher is a thread, or a fiber once the source has read a URL.
class ReadAhead final : public Executor, public std::enable_shared_from_this<ReadAhead> {
 public:
  /// Records whether the read in its scope had to wait, and accounts for what it downloads.
  class Monitor final : public ReadMonitor {
   public:
    explicit Monitor(ReadAhead& owner) : Monitor(owner, owner.reads_to_watch_ > 0) {}
    ~Monitor() override;

    void note_request() override;
    bool reserve(int64_t bytes) override;

   private:
    Monitor(ReadAhead& owner, bool is_watched);
    void note_unblocked();

    ReadAhead& owner_;
    const bool is_watched_;
    /// A worker must not wait for memory, since it is what frees memory.
    const bool may_wait_for_memory_ = is_on_fiber();
    /// Whether this counts among `threads_maybe_blocked_`.
    bool may_be_blocked_ = !may_wait_for_memory_ && owner_.uses_fibers_;
    Clock::time_point start_;
    bool is_remote_ = false;
    int64_t reserved_ = 0;
  };

  /// With `setting`, up to that many fetchers always read.
  ReadAhead(std::optional<int> setting, const Source& source, bool has_cache);
  /// Sets the number of worker threads to keep fed. It must be called before the first job.
  void set_workers(int workers);

  void submit(const std::shared_ptr<Job>& job) override;
  int64_t batches_ahead(int64_t batch_size, int64_t sample_bytes) const override;
  /// Sets more fetchers to work for idle workers. Otherwise only a new job or read does that, and
  /// neither comes while all fetchers wait.
  void add_reads();
  /// Raises `batches_ahead` if the fetchers have nothing left to read, and the size of a sample is
  /// known.
  void go_deeper(int64_t sample_bytes);
  /// Counts a fetched sample as waiting for a worker, until the result is destroyed.
  std::shared_ptr<void> add_to_backlog(int64_t bytes);

  /// Returns whether fetchers do the reading just now.
  bool uses_fetchers() const { return uses_fetchers_ && fetchers_ > 0; }
  /// Returns how many threads the fetchers have.
  int threads() const { return fetcher_threads_ + (fibers_ ? fibers_->threads() : 0); }
  /// Ends the fetchers. After `timeout`, it detaches the threads that still wait for a read.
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

  void record_read(int score);
  /// Returns how many samples the workers need at hand, whatever their size.
  int64_t samples_to_keep_busy() const { return int64_t{2} * workers_; }
  int most_fetchers() const;
  int64_t samples_wanted() const { return int64_t{2} * fetchers_ + extra_ahead_; }
  int64_t samples_allowed(int64_t sample_bytes) const;
  void run_fetcher();
  // The caller of these must hold the mutex.
  void wait_to_start(std::unique_lock<std::mutex>& lock);
  bool add_fetcher();
  void give_jobs_to_fetchers();
  void wake_one_fetcher();
  bool has_unread();
  bool has_memory_for_read() const;
  bool may_download(int64_t bytes) const;

  const std::optional<int> setting_;
  const bool is_automatic_;
  /// Python code needs a thread's own stack.
  const bool may_use_fibers_;
  const int64_t most_ahead_;
  int workers_ = 1;
  std::atomic<bool> uses_fetchers_;
  std::atomic<bool> uses_fibers_ = false;
  /// Rises with each read that waits, and falls with each that does not.
  std::atomic<int> wait_score_ = 0;
  /// For how many more quick reads to count waits.
  std::atomic<int> reads_to_watch_;
  std::atomic<int> fetchers_ = 0;
  std::atomic<int> fetcher_threads_ = 0;
  /// Samples to keep ahead beyond two for each fetcher. It grows whenever a slow read leaves the
  /// other fetchers without work, and so comes to cover the storage's tail latency.
  std::atomic<int64_t> extra_ahead_ = 0;
  /// The threads that are in a read and have made no request. One may be waiting for a fiber that
  /// reads the same sample for the cache, or unpacks the same shard.
  std::atomic<int> threads_maybe_blocked_ = 0;
  const std::shared_ptr<Backlog> backlog_ = std::make_shared<Backlog>();
  /// A moving average of the size of a fetched sample.
  std::atomic<int64_t> usual_bytes_ = 0;

  std::mutex mutex_;
  Condition work_arrived_;
  std::deque<OpenJob> jobs_;
  /// The reads whose size is known and that are not yet in the backlog, and their total size.
  int64_t downloads_ = 0;
  int64_t download_bytes_ = 0;
  int reading_ = 0;
  int idle_ = 0;
  bool is_adding_ = false;
  bool is_polling_for_memory_ = false;
  bool is_out_of_resources_ = false;
  bool is_stopping_ = false;
  std::optional<FiberPool> fibers_;
  ThreadGroup threads_;
};

}  // namespace feedline
