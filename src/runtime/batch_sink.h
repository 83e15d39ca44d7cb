#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/hash.h"
#include "core/memory.h"
#include "plan/lazy_field.h"

namespace feedline {

/// A batch whose samples have been put together, and the bad samples that were replaced in it.
struct AssembledBatch {
  Batch batch;
  std::vector<DataError> bad_samples;
};

/// Applies the operators that work on whole batches. It is empty if they have been applied.
using BatchSteps = std::function<void(Batch&, Backend&)>;

/// Decides where one batch is built and delivered. Each batch starts with a HostSink, which an
/// executor may wrap in a sink of its own (see `BatchJob::wrap_sink`).
class BatchSink {
 public:
  virtual ~BatchSink() = default;

  /// Returns the memory into which the samples of a stacked field are written.
  virtual std::shared_ptr<void> allocate(std::string_view field, size_t bytes) = 0;

  /// May take over a sample's pending work, to do it where the batch is delivered. Such a field
  /// keeps only its type and shape. Returns false if the CPU must do work that was meant for the
  /// sink. Worker threads call it at the same time, for different slots.
  virtual bool defer(int64_t /*slot*/, LazySample& /*sample*/, Backend& /*cpu*/) { return true; }
  /// Returns whether `defer` has taken over this field of any sample.
  virtual bool has_deferred(const std::string& /*field*/) const { return false; }
  /// Pads and stacks such a field, in place of the runtime. `samples` has it for each slot, and
  /// may be moved from.
  virtual void assemble_deferred(const std::string& /*name*/, BatchField& /*field*/,
                                 const std::optional<BatchPadding>& /*padding*/,
                                 std::span<Array> /*samples*/) {}

  /// Applies `steps` and takes the batch. It may finish later, and must then wake the consumer.
  virtual void deliver(AssembledBatch& assembled, BatchSteps steps, Backend& cpu) = 0;
  /// Called in place of `deliver`, or after it has thrown, if the batch has failed.
  virtual void fail() {}
  /// Called on any thread if the batch is no longer wanted. Workers may still be using the sink.
  virtual void cancel() {}

  /// Returns whether the delivery has ended.
  virtual bool is_done() const { return true; }
  /// Returns the batch, or throws what the delivery failed with.
  virtual Batch& result() = 0;
};

/// Builds a batch in ordinary memory, which comes from a pool.
class HostSink final : public BatchSink {
 public:
  explicit HostSink(std::shared_ptr<BufferPool> buffers) : buffers_(std::move(buffers)) {}

  std::shared_ptr<void> allocate(std::string_view field, size_t bytes) override {
    return buffers_->acquire(bytes, hash(field));
  }
  void deliver(AssembledBatch& assembled, BatchSteps steps, Backend& cpu) override {
    if (steps) steps(assembled.batch, cpu);
    batch_ = std::move(assembled.batch);
  }
  Batch& result() override { return batch_; }

 private:
  std::shared_ptr<BufferPool> buffers_;
  Batch batch_;
};

}  // namespace feedline
