#pragma once

#include <pthread.h>

#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <vector>

#include "pipeline/sample_reader.h"
#include "runtime/busy_time.h"
#include "runtime/executor_set.h"
#include "runtime/read_ahead.h"
#include "runtime/sample_counts.h"
#include "store/index_store.h"

namespace feedline {

/// What all jobs of a loader have in common. It lives as long as any of them.
struct PipelineContext {
  Pipeline pipeline;
  std::shared_ptr<BusyTime> busy;
  std::shared_ptr<IndexStore> indexes;
  std::shared_ptr<ReadAhead> read_ahead;
  ExecutorSet executors;
  /// Set when the runtime starts, since opening a cache takes memory and files.
  std::unique_ptr<const SampleReader> reader = nullptr;
};

/// A group of work items on their way through a pipeline, each in its own slot. Any number of
/// worker threads take slots, and the last to finish ends the job. A sample that is with a fetcher
/// or an executor occupies no worker, and any worker resumes it when it is back.
class Job {
 public:
  Job(std::shared_ptr<const PipelineContext> context, int64_t size);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  int64_t size() const { return queue_->size(); }
  const PipelineContext& context() const { return *context_; }
  /// Returns the work item that a slot starts with. Any thread may call it.
  virtual WorkItem item(int64_t slot) const = 0;
  /// Returns the queue of slots. No sample is read until it is opened.
  const std::shared_ptr<SlotQueue>& queue() const { return queue_; }
  /// Jobs are numbered in the order in which the scheduler receives them.
  int64_t sequence() const { return sequence_; }
  void set_sequence(int64_t sequence) { sequence_ = sequence; }

  /// Reads a slot's sample on this thread, and queues it for the workers.
  void fetch(int64_t slot);
  /// Queues a sample for the workers that an executor has read and taken through some steps.
  void supply_sample(int64_t slot, PartialSample sample, const SampleCounts& counts);
  /// Has the workers prepare a sample that failed in an executor. If it is good here, the executor
  /// is at fault, and the job fails with a DeviceError that says `complaint`.
  void retry(int64_t slot, std::string complaint);

  /// Prepares samples until none is left to take. Returns whether this call finished the job.
  /// `chunk` is how many slots the worker claims at once. It starts at 1, and rises while samples
  /// are so quick that workers would otherwise contend for the job's counters.
  bool work(Backend& backend, int64_t& chunk);
  /// Stops workers from taking more samples.
  virtual void cancel() { queue_->cancel(); }
  /// Ends the job with an error, unless it is about to end anyway.
  void fail(std::exception_ptr failure);

  bool has_work() const { return queue_->has_work(); }
  bool is_open() const { return queue_->readers() != SlotQueue::Readers::kUndecided; }
  /// Returns whether a fetcher is reading one of the samples.
  bool is_fetching() const { return fetching_ > 0; }
  /// Returns whether the job will never have work again.
  bool is_over() const { return done_ || queue_->is_cancelled(); }
  virtual bool done() const { return done_; }
  /// Returns the sum of `Slot::bytes` for the samples that are finished so far.
  int64_t bytes() const { return bytes_; }
  /// Names a sample that a thread is working on and its step, for a report of a stall. If `thread`
  /// is given, only that thread counts. Returns "" if there is no such sample.
  std::string describe_work(std::optional<pthread_t> thread) const;

 protected:
  struct Slot {
    WorkItem item;
    SampleRunner sample;
    std::exception_ptr failure;
    SampleCounts counts;
    /// Whether the CPU has done work that was meant for an executor.
    bool fell_back = false;
    /// The size of the finished sample, if `complete` sets it.
    int64_t bytes = 0;
    /// Whether `complete` has moved the whole sample into the batch's stacks.
    bool is_in_stacks = false;
    /// How many substitutes the slot has had, and why its own sample was bad.
    int substitutes = 0;
    std::unique_ptr<DataError> bad_sample;

    /// The sample as a fetcher or an executor has left it for a worker.
    std::unique_ptr<SampleReader::Fetched> fetched;
    /// Counts `fetched` against the limit on read-ahead while it is held.
    std::shared_ptr<void> backlog_entry;
    /// The message that `retry` was given.
    std::unique_ptr<std::string> complaint;

    size_t next_segment = 0;
    /// Set while the sample is with an executor.
    std::shared_ptr<OffloadTask> task;
    /// Set while the sample is with the StepExecutor.
    std::shared_ptr<StepTask> step_task;
    /// If set, the result of `step_task` is to be cached under this stamp.
    std::optional<uint64_t> stamp;
  };

  /// Returns how many of the pipeline's steps the samples go through.
  virtual size_t last_step() const { return context_->pipeline.local_steps(); }
  /// Called after a slot's last step. It may throw DataError.
  virtual void complete(int64_t slot, Backend& backend) = 0;
  /// Gives a slot whose sample is bad another work item, or throws to make the slot fail.
  virtual void substitute(int64_t /*slot*/, const DataError& cause) { throw DataError(cause); }
  /// Called when a slot is complete or has failed. It may add to `counts`, and free the slot.
  virtual void retire(int64_t /*slot*/, SampleCounts& /*counts*/) {}
  /// Called once every slot is complete or has failed.
  virtual void finish(Backend& backend) = 0;

  /// Returns a slot, and makes it if need be. Only the thread that holds the slot may call this.
  Slot& slot_at(int64_t number);
  /// Gives a slot the current exception. If there was no memory for the slot itself, it fails the
  /// whole job, and returns false.
  bool record_failure(int64_t number);
  /// Returns the sum of what `retire` has counted. It is complete once `finish` is called.
  const SampleCounts& retired_counts() const { return counts_; }

  const std::shared_ptr<const PipelineContext> context_;
  /// The threads that work on the slots make them, since one thread would take long to make all.
  /// Empty once the job has finished.
  std::vector<std::unique_ptr<Slot>> slots_;
  const std::shared_ptr<SlotQueue> queue_;
  std::exception_ptr failure_;
  std::atomic<bool> done_ = false;

 private:
  /// What a thread is doing with a slot's sample. Other threads read it for `describe_work`.
  struct Status {
    /// 0 while no thread has the sample.
    std::atomic<pthread_t> thread = 0;
    std::atomic<int64_t> source_index = 0;
    std::atomic<bool> is_read = false;
    std::atomic<const Operator*> step = nullptr;
  };
  class StatusScope;

  SampleReader::Fetched read(const WorkItem& item) const;
  // These two set `step_task` if the StepExecutor must go on with the sample.
  void start_sample(Slot& slot, Backend& backend, Clock::time_point& since);
  void prepare_step_task(Slot& slot, size_t end, Backend& backend, const StepOptions& options);
  void start_step_task(int64_t number);
  void collect_step_task(Slot& slot, Backend& backend);
  // These two return false if the sample is now with an executor.
  bool fill_slot(int64_t number, Backend& backend);
  bool run_segments(int64_t number, Backend& backend);
  /// Returns whether these were the job's last unfinished slots.
  bool fill_slots(SlotQueue::Range range, Backend& backend);

  std::vector<Status> statuses_;
  // Workers and fetchers write these four, so they are kept off the cache lines that are only read.
  alignas(64) std::atomic<int64_t> unfinished_;
  std::atomic<int64_t> bytes_ = 0;
  SampleCounts counts_;
  std::atomic<int> fetching_ = 0;
  std::atomic<bool> is_ending_ = false;
  int64_t sequence_ = 0;
};

}  // namespace feedline
