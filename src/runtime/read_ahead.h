#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "core/threads/thread_group.h"
#include "runtime/intake.h"
#include "runtime/slot_queue.h"

namespace feedline {

/// Threads that only wait for storage, so that the workers never do.
///
/// A sample that is in the page cache is quickest for a worker to read by itself. So by default the
/// fetchers take over only while reads really block, and there are as many as it takes.
class ReadAhead final : public Intake, public std::enable_shared_from_this<ReadAhead> {
 public:
  /// Notes whether the read in its scope had to wait.
  class Watch {
   public:
    explicit Watch(ReadAhead& owner);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

   private:
    ReadAhead& owner_;
    Clock::time_point start_;
    int64_t waits_before_ = -1;
  };

  /// With `setting`, up to that many fetchers always read.
  ReadAhead(std::optional<int> setting, bool reads_storage, int workers);

  void open(const std::shared_ptr<Job>& job) override;
  int64_t samples_ahead(int64_t bytes_each) const override;
  /// Counts a fetched sample as waiting for a worker, until the result is dropped.
  std::shared_ptr<void> hold(int64_t bytes);

  int fetchers() const { return fetchers_; }
  void stop(std::optional<Clock::duration> patience);

 private:
  struct Opened {
    std::shared_ptr<SlotQueue> slots;
    std::weak_ptr<Job> job;
  };
  struct Backlog {
    std::atomic<int64_t> samples = 0;
    std::atomic<int64_t> bytes = 0;
  };

  void note(bool has_waited);
  void serve();
  // These need the lock.
  bool add_fetcher();
  void hand_over();
  void call_another();
  bool has_unread();

  const bool is_automatic_;
  const int workers_;
  std::atomic<bool> is_engaged_;
  std::atomic<int> suspicion_ = 0;
  std::atomic<bool> was_slow_ = true;
  std::atomic<int> fetchers_ = 0;
  const std::shared_ptr<Backlog> backlog_ = std::make_shared<Backlog>();

  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::deque<Opened> jobs_;
  int most_fetchers_;
  int idle_ = 0;
  bool is_stopping_ = false;
  ThreadGroup threads_;
};

}  // namespace feedline
