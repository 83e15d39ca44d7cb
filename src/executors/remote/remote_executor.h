#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>

#include "executors/remote/worker_benefit.h"
#include "executors/remote/worker_state.h"
#include "runtime/job.h"

namespace feedline {

/// Distributes samples among remote workers and the local worker threads, and takes the first
/// result for each. It does no networking: a transport carries its requests, and tells it which
/// workers are up.
///
/// Each sample has an owner among the remote workers, so that their caches add up. While batches
/// are running short, the local threads and any worker that has none of its own left steal the
/// samples of others. So each ends up with a part in proportion to its speed. Samples that cost
/// more to receive than to make bypass the workers.
class RemoteExecutor final : public Executor {
 public:
  struct Request {
    int64_t number;
    int worker;
    Array message;
  };
  struct Options {
    /// Whether the local threads steal samples while workers are up.
    bool local;
    /// Whether they make all samples while no worker is up.
    bool fallback;
    bool has_cache;
  };

  RemoteExecutor(SourcePtr source, Options options)
      : source_(std::move(source)), options_(options) {}

  void submit(const std::shared_ptr<Job>& job) override;
  bool feed_idle_worker() override;
  int64_t batches_ahead(int64_t batch_size, int64_t sample_bytes) const override;
  void note_shortage(bool is_short) override;
  void note_wait(Clock::duration waited) override;
  Dict statistics() const override;
  std::string describe_stall() const override { return "its samples are with Ray's workers"; }
  void stop() override;

  /// Makes a request count as overdue only after at least `timeout`.
  void set_least_timeout(Clock::duration timeout);

  // The transport calls the rest, on any thread.

  void add_worker(int worker, WorkerState::Description description);
  /// Forgets a worker, and gives the samples that it was asked for to others.
  void remove_worker(int worker);
  /// Allows requests. None is made before this, so that the first workers up do not take all.
  void begin();
  /// Makes every job fail with `message`, until a worker comes up or replies.
  void fail(const std::string& message);

  /// Waits up to `timeout` for requests to send. Returns nothing once the executor has stopped.
  std::optional<std::vector<Request>> await_requests(Clock::duration timeout);
  /// Makes `await_requests` return.
  void interrupt();
  /// Takes the reply to a request, and copies what it keeps. Throws Error if it is malformed.
  void deliver(int64_t number, Array reply);

  /// Returns the seconds that the consumer has "waited" and that all workers have "worked", and
  /// the list of workers that are "stalled".
  Dict load() const;

 private:
  enum class State : uint8_t { kUnassigned, kSent, kDone };
  struct Item {
    WorkItem work;
    int64_t slot;
    /// A hash of the index. The local threads steal the lowest and workers take the highest, so the
    /// same samples stay local in every epoch, and the local cache is useful too.
    uint64_t steal_order;
    int owner = -1;
    State state = State::kUnassigned;
    /// The last request that asked for it.
    int64_t request = -1;
  };
  struct PendingJob {
    std::weak_ptr<Job> job;
    std::shared_ptr<SlotQueue> slots;
    /// Sorted by `steal_order`.
    std::vector<Item> items;
    /// No item before this one is unassigned.
    size_t first_unassigned = 0;
    int64_t unfinished;
  };
  using ItemRef = std::pair<std::shared_ptr<PendingJob>, size_t>;
  struct SentRequest {
    int worker;
    Clock::time_point time;
    std::vector<ItemRef> items;
    bool is_overdue = false;
  };

  bool should_bypass(const Job& job);
  // The caller of these must hold the mutex.
  bool has_live_worker() const;
  bool may_work_locally() const;
  void wake_everyone();
  void assign_owners(PendingJob& pending) const;
  bool may_steal(const WorkerState& thief, int owner) const;
  std::optional<Request> make_request(int number, WorkerState& worker);
  void reissue(int64_t number, const SentRequest& sent);
  void reissue_overdue();

  const SourcePtr source_;
  const Options options_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::map<int, WorkerState> workers_;
  std::deque<std::shared_ptr<PendingJob>> pending_;
  std::map<int64_t, SentRequest> sent_;
  int64_t requests_ = 0;
  bool has_begun_ = false;
  bool is_short_ = true;
  bool has_changed_ = false;
  bool is_interrupted_ = false;
  bool is_stopped_ = false;
  std::string failure_;
  Clock::duration least_timeout_{};

  WorkerBenefit benefit_;

  int64_t bypassed_ = 0;
  int64_t reissued_ = 0;
  int64_t received_bytes_ = 0;
  Clock::duration waited_{};
  Clock::duration worked_{};
};

}  // namespace feedline
