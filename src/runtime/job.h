#pragma once

#include <pthread.h>

#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <vector>

#include "core/memory.h"
#include "pipeline/sample_reader.h"
#include "runtime/devices.h"
#include "runtime/read_ahead.h"
#include "store/index_store.h"

namespace feedline {

/// What all of a loader's jobs share. It lasts as long as any of them.
struct PipelineContext {
  Pipeline pipeline;
  std::shared_ptr<BusyTime> busy;
  std::shared_ptr<IndexStore> indexes;
  Devices devices;
  std::shared_ptr<const SampleReader> reader;
  std::shared_ptr<ReadAhead> read_ahead;
};

/// A sample of the source, and the key of its draws.
struct Pick {
  DrawKey key;
  int64_t index = 0;
  bool may_be_cached = true;
};

/// Samples on their way through a pipeline. Any number of workers take them, one at a time, and the
/// last to finish ends the job. A sample that is with a fetcher, a device or another machine holds
/// no worker, and any takes it up when it is back.
class Job {
 public:
  Job(std::shared_ptr<const PipelineContext> workshop, int64_t size);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  int64_t size() const { return std::ssize(slots_); }
  virtual Pick pick(int64_t slot) const = 0;
  /// Nothing is read until they are opened.
  const std::shared_ptr<SlotQueue>& slots() const { return queue_; }

  /// Before any work. `wake` is called from any thread.
  virtual void enlist(int64_t sequence, std::function<void(Wake)> wake);

  // Each of these leaves a slot to the workers.
  void fetch(int64_t slot);
  void receive(int64_t slot, SampleReader::Fetched sample, const SampleCounts& counts);
  /// For a sample that has failed elsewhere. If it is good here, that is a DeviceError.
  void retry(int64_t slot, std::string complaint);

  /// Prepares samples until none is left to take. Returns whether this call finished the job.
  bool work(Backend& backend);
  /// Has the devices start on its samples, without waiting for more.
  void flush() const { workshop_->devices.flush(sequence_); }
  /// Workers take no more samples.
  virtual void cancel() { queue_->cancel(); }
  /// Ends it at once, unless it is about to end anyway.
  void fail(std::exception_ptr failure);

  bool has_work() const { return queue_->has_work(); }
  bool is_open() const { return queue_->readers() != SlotQueue::Readers::kNobodyYet; }
  /// Whether it will never have work again.
  bool is_over() const { return done_ || queue_->is_cancelled(); }
  virtual bool done() const { return done_; }
  /// Names the first sample that a thread is working on, and its step, for a report of a stall.
  /// With `thread`, only that one counts. Empty if there is none.
  std::string describe_work(std::optional<pthread_t> thread) const;

 protected:
  struct Slot {
    int64_t source_index = 0;
    LazySample fields;
    std::exception_ptr failure;
    SampleCounts counts;

    /// What has been left for a worker, or else in `failure`.
    std::optional<SampleReader::Fetched> fetched;
    std::shared_ptr<void> in_backlog;
    std::string complaint;

    bool is_from_lossy = false;  ///< Known only where the pipeline's `is_cropped_later`.
    size_t steps_done = 0;
    size_t next_leg = 0;
    std::shared_ptr<OffloadTask> task;  ///< While it is away.
    bool fell_back = false;
  };

  virtual DrawKey key_of(int64_t slot) const = 0;
  /// After the last step. It may throw DataError.
  virtual void complete(int64_t slot, Backend& backend) = 0;
  /// Gives the slot another `source_index`, or throws.
  virtual void substitute(int64_t slot, const DataError& cause) = 0;
  /// Once every slot is complete, or has a failure.
  virtual void finish(Backend& backend) = 0;

  const std::shared_ptr<const PipelineContext> workshop_;
  std::vector<Slot> slots_;
  const std::shared_ptr<SlotQueue> queue_;
  std::exception_ptr failure_;
  std::atomic<bool> done_ = false;

 private:
  /// What a thread is doing with a slot's sample. Other threads read it for `describe_work`.
  struct alignas(64) Status {
    /// 0 while no thread has the sample.
    std::atomic<pthread_t> thread = 0;
    std::atomic<int64_t> source_index = 0;
    std::atomic<bool> is_read = false;
    std::atomic<const Operator*> step = nullptr;
  };
  class StatusScope;

  SampleReader::Fetched read(int64_t slot, int64_t index) const;
  void begin_sample(int64_t slot, Backend& backend, Clock::time_point& since);
  // These two return false if the sample has gone to a device.
  bool fill_slot(int64_t slot, Backend& backend);
  bool prepare(int64_t slot, Backend& backend);
  void send(int64_t slot);

  std::vector<Status> statuses_;
  std::atomic<int64_t> unfinished_;
  std::atomic<bool> is_ending_ = false;
  int64_t sequence_ = 0;
};

}  // namespace feedline
