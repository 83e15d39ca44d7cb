#pragma once

#include <memory>
#include <mutex>

#include "executors/sharing/shared_sink.h"
#include "runtime/ordered_batches.h"

namespace feedline {

/// Gets each of a loader's batches from another job through the table, or else claims it and has it
/// made here. It runs on a thread of its own, so neither the workers nor the consumer wait for it.
class SharingClient {
 public:
  /// It claims `at_once` batches at a time, or more if `local` needs them to stay busy.
  SharingClient(std::shared_ptr<SharedBatchTable> table, std::shared_ptr<Executor> local,
                int64_t at_once)
      : table_(std::move(table)), local_(std::move(local)), at_once_(at_once) {}

  SharedBatchTable& table() const { return *table_; }
  /// Queues a job that has not been opened, and gives it a SharedSink.
  void add(const std::shared_ptr<OrderedBatchJob>& job);
  /// The thread's body. It returns after `stop`.
  void run();
  void stop();

 private:
  struct Request {
    std::weak_ptr<OrderedBatchJob> job;
    /// Valid while the job is alive.
    SharedSink* sink;
    std::shared_ptr<SlotQueue> slots;
    SharedBatchTable::Name name;
    Clock::time_point claimed_at = {};
    std::shared_ptr<std::atomic<bool>> is_made = std::make_shared<std::atomic<bool>>(false);
  };

  void resolve_all();
  /// Returns false if the request must wait for another job.
  bool resolve(const Request& request);
  bool is_finished(const Request& request);

  const std::shared_ptr<SharedBatchTable> table_;
  const std::shared_ptr<Executor> local_;
  const int64_t at_once_;

  std::mutex mutex_;
  std::vector<Request> arrivals_;
  std::atomic<bool> is_stopping_ = false;

  // Only the client's thread uses these.
  std::vector<Request> waiting_;
  std::vector<Request> claimed_;
  /// Another job's claim is taken over once it is this old.
  Clock::duration claim_timeout_ = std::chrono::seconds(1);
};

}  // namespace feedline
