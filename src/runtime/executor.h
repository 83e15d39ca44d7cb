#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/threads/clock.h"
#include "feedline/loader.h"
#include "order/order.h"
#include "pipeline/pipeline.h"

// The one way to run work somewhere other than the loader's worker threads. To add an executor,
// derive from Executor and define an ExecutorRegistration, in a file under src/executors.

namespace feedline {

class Executor;
class IndexStore;
class Job;

/// The pending work of one sample, ready to be sent to an executor.
class OffloadTask {
 public:
  struct Submission {
    /// The number of the sample's job. Lower numbers are needed sooner.
    int64_t sequence;
    // Any thread may call these two, even after the job has been destroyed.
    std::function<bool()> is_cancelled;
    std::function<void()> on_done;
  };

  virtual ~OffloadTask() = default;

  /// Returns whether there is nothing to send. `collect` is then called without `submit`.
  virtual bool is_empty() const = 0;
  /// Starts the work. It must call `on_done` exactly once, and may do so before it returns.
  virtual void submit(const Submission& submission) = 0;
  /// Puts the results into the sample. Returns false if some work is still pending. The CPU then
  /// does it, so an executor may decline any sample.
  virtual bool collect(LazySample& sample) = 0;
};

/// A segment of the pipeline, and how the runtime is to run it.
struct SegmentPlan {
  Sequence::Segment segment;
  /// Null if the CPU computes the segment.
  Executor* executor = nullptr;
  /// What `explain` calls the place.
  std::string where;
  /// Whether `Executor::enter` is called before the steps are applied.
  bool enters = false;
  /// Whether `Executor::offload` is called after them. If not, their work stays pending.
  bool offloads = false;
  StepOptions options = {};
};

/// Identifies the stream of batches that a loader is about to make.
struct StreamInfo {
  int64_t seed = 0;
  World world = {};
  std::optional<FittedSampler> sampling = std::nullopt;
  /// The number of batches that it takes to keep the worker threads and devices busy.
  int64_t depth = 1;
};

/// How much work a device needs to have prefetched, whatever happens during the run.
struct Lookahead {
  /// The samples that it takes to keep the device busy.
  int64_t samples = 0;
  /// The batches that are finished on the host, but on their way to the device.
  int64_t batches = 0;
};

/// Runs a range of steps for some samples, asynchronously. It can take work at two points:
///
/// - In mid-pipeline, by overriding `offload`. A worker thread applies the segment's steps, which
///   only plans their work, hands that work over, and goes on to another sample.
/// - Before a job's samples are read, by overriding `submit`. Executors form a chain that ends in
///   the worker threads, and each takes what it wants of a job and passes on the rest. This is also
///   where an executor gives a batch its own BatchSink.
///
/// A StepExecutor instead takes the samples themselves, and applies steps to them.
///
/// Several threads may call the methods at once, except for `plan`, `start` and `stop`.
class Executor {
 public:
  virtual ~Executor() = default;

  /// Returns false while it takes no work at all.
  virtual bool is_in_use() const { return true; }

  /// May change how the segments are run. It is called once, before any other method.
  virtual void plan(std::vector<SegmentPlan>& /*segments*/) {}
  /// Acquires threads and devices. It is called before the first job on the thread that asks for a
  /// batch, and again whenever the stream changes.
  virtual void start(const StreamInfo& /*stream*/) {}
  /// Ends its threads. Every task that was submitted must report `on_done`, done or not.
  virtual void stop() {}

  /// Receives each job before its samples are read.
  virtual void submit(const std::shared_ptr<Job>& job) { next_->submit(job); }
  /// Deals with the work that earlier segments have left pending. By default the CPU computes it.
  virtual void enter(LazySample& sample, Backend& cpu);
  /// Returns a task for the sample's pending work, or null to leave all of it to the CPU. Throws
  /// DataError for a bad sample.
  virtual std::shared_ptr<OffloadTask> offload(LazySample& /*sample*/, Backend& /*cpu*/,
                                               IndexStore& /*indexes*/) {
    return nullptr;
  }

  /// Called when a worker thread is idle. Returns whether it has given the workers a sample.
  virtual bool feed_idle_worker() { return false; }
  /// Called when all worker threads are idle. No more tasks are coming for now, so it must start
  /// those that it holds back, up to the job `sequence`.
  virtual void flush(int64_t /*sequence*/) {}
  /// Returns its fixed need for prefetched work.
  virtual Lookahead lookahead() const { return {}; }
  /// Returns how many more batches it and the rest of the chain need just now. A finished sample
  /// takes `sample_bytes`, which is 0 while that is unknown.
  virtual int64_t batches_ahead(int64_t batch_size, int64_t sample_bytes) const {
    return next_->batches_ahead(batch_size, sample_bytes);
  }
  /// Reports whether fewer than half of the prefetched batches are ready.
  virtual void note_shortage(bool /*is_short*/) {}
  /// Reports that the consumer has waited for a batch.
  virtual void note_wait(Clock::duration /*waited*/) {}

  /// Returns counters for the loader's statistics. Those with equal names are added up.
  virtual Dict statistics() const { return {}; }
  /// Returns what keeps it from working, as a warning for the user, or "".
  virtual std::string problem() const { return {}; }
  /// Says why no batch has come although no worker thread is busy, or returns "" if it cannot be
  /// the cause.
  virtual std::string describe_stall() const { return "its samples are on a device"; }

 protected:
  /// Returns the next executor in the chain. It is set before `start`.
  const std::shared_ptr<Executor>& next() const { return next_; }

 private:
  friend class ExecutorSet;
  std::shared_ptr<Executor> next_;
};

/// What an executor is opened for. The references are valid only during the call.
struct ExecutorOptions {
  const Pipeline& pipeline;
  const Settings& settings;
  /// Null if the settings asked for the executor.
  const Place* place;
  /// Whether this process is a fork of the one that made the loader.
  bool is_forked;
};

/// The order in which executors receive a job.
enum class ChainOrder : uint8_t {
  kDelivery,      ///< It decides where a batch ends up.
  kWholeBatches,  ///< It may supply a finished batch.
  kSegments,      ///< It takes work in mid-pipeline.
  kReading,       ///< It may read samples itself.
};

struct ExecutorType {
  /// The `type` of its places.
  std::string_view name;
  /// Reads the first argument of `On`. Null if the executor has no place.
  PlaceReader read_place = nullptr;
  /// Returns whether a loader needs the executor even without an `On`. Such a type has one executor
  /// for each loader. Other types have one for each distinct place.
  bool (*is_requested)(const Settings& settings) = nullptr;
  /// Returns whether the executor may have to read this source. Like `is_requested`, it opens the
  /// executor without an `On`, once for each loader.
  bool (*may_read)(const Source& source) = nullptr;
  /// Returns the executor, or null to leave its work to the CPU. Throws ConfigError, or a
  /// DeviceError that says what is missing.
  std::shared_ptr<Executor> (*open)(const ExecutorOptions& options);
  ChainOrder order = ChainOrder::kSegments;
};

/// Each executor's file defines one of these.
struct ExecutorRegistration {
  explicit ExecutorRegistration(const ExecutorType& type);
};

}  // namespace feedline
