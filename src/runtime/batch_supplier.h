#pragma once

#include <functional>
#include <memory>
#include <string>

#include "order/order.h"
#include "runtime/batch_job.h"

namespace feedline {

/// An error rate covers at most this many samples, so that a huge epoch does not hide it.
inline constexpr int64_t kMostSamplesInErrorRate = 1'000'000;

/// One rank's batch in one training step of an epoch.
class EpochBatchJob : public BatchJob {
 public:
  const BatchSlice& slice() const { return slice_; }
  /// Returns how many samples were read for the batch, including those that a Filter has dropped.
  virtual int64_t samples_read() const { return slice_.samples; }

 protected:
  EpochBatchJob(std::shared_ptr<const PipelineContext> context, BatchSlice slice, OnError on_error,
                std::shared_ptr<BufferPool> buffers)
      : BatchJob(std::move(context), {.samples = slice.samples,
                                      .padding = slice.padding,
                                      .capacity = std::min(slice.full_size, slice.pool.size),
                                      .on_error = on_error,
                                      .buffers = std::move(buffers)}),
        slice_(std::move(slice)) {}

 private:
  BatchSlice slice_;
};

/// Decides which samples make each batch. One thread at a time may use it.
class BatchSupplier {
 public:
  struct Options {
    Sharding sharding;
    int64_t seed;
    OnError on_error;
    std::shared_ptr<BufferPool> buffers;
  };
  /// Waits for an event, but no longer than it is told. It may outlive the supplier.
  using Waiter = std::function<void(Clock::duration)>;

  virtual ~BatchSupplier() = default;

  /// Returns the job for the step that follows `progress`. The result is null if the epoch has no
  /// step left, or else if `is_waiting`. With `on_demand`, it runs no step for a later batch.
  virtual std::shared_ptr<EpochBatchJob> make(const Progress& progress, bool on_demand) = 0;
  /// Returns whether the last `make` has returned null since its samples are not there yet.
  virtual bool is_waiting() const { return false; }
  /// Returns a function that waits for the missing samples. Call it only if `is_waiting`.
  virtual Waiter waiter() const { return nullptr; }
  /// Says what holds up the missing samples. Call it only if `is_waiting`.
  virtual std::string describe_wait() const { return ""; }
  /// Returns warnings about the samples so far.
  virtual std::vector<std::string> problems() const { return {}; }
  /// Notes that a batch is delivered, so that no earlier one is likely to be asked for again.
  virtual void note_delivery(const BatchSlice& /*slice*/) {}
};

}  // namespace feedline
