#pragma once

#include <mutex>

#include "runtime/batch_sink.h"
#include "runtime/job.h"
#include "runtime/padding.h"
#include "runtime/stacks.h"

namespace feedline {

/// A job whose samples make one batch. The worker that finishes the last sample assembles the batch
/// and gives it to the sink. A subclass supplies the work items.
class BatchJob : public Job {
 public:
  struct Options {
    int64_t samples = 0;
    /// The number of slots after the samples that only fill the batch up.
    int64_t padding = 0;
    /// The size of a complete batch. A smaller one takes buffers of that size too, so that the pool
    /// has only one size to keep.
    int64_t capacity = 0;
    OnError on_error = OnError::kRaise;
    std::shared_ptr<BufferPool> buffers;
  };
  /// With nine samples in ten bad, about one position in a thousand runs out of substitutes.
  static constexpr int kMaxSubstitutes = 64;

  BatchJob(std::shared_ptr<const PipelineContext> context, Options options);

  /// Replaces the sink by a `Sink`, which gets the old one as its first argument. An executor may
  /// call this in `submit`.
  template <typename Sink, typename... Arguments>
  Sink& wrap_sink(Arguments&&... arguments) {
    sink_ = std::make_unique<Sink>(std::move(sink_), std::forward<Arguments>(arguments)...);
    return static_cast<Sink&>(*sink_);
  }
  /// Ends a job that has not been opened, with a batch that was finished elsewhere.
  void supply_batch(AssembledBatch assembled);

  void cancel() override;
  bool done() const override { return done_ && (failure_ || sink_->is_done()); }

  // The rest may be called once the job is done.

  /// Returns the batch, or throws what it failed with.
  Batch& result();
  const std::vector<DataError>& bad_samples() const { return assembled_.bad_samples; }
  const SampleCounts& counts() const { return counts_; }

 protected:
  /// Lists an error that belongs to no slot among the bad samples. With `fails`, the batch fails
  /// with it. It must be called before the job is submitted.
  void report(const DataError& error, bool fails);
  /// Returns the work item to try in a slot after `attempt + 1` bad ones. It must keep the key.
  virtual WorkItem substitute_item(int64_t slot, int attempt) const = 0;

 private:
  /// Returns whether the slot holds padding or a substitute.
  bool is_stand_in(int64_t slot) {
    return slot >= options_.samples || slot_at(slot).substitutes > 0;
  }
  void complete(int64_t slot, Backend& backend) override;
  void substitute(int64_t slot, const DataError& cause) override;
  void retire(int64_t number, SampleCounts& counts) override;
  void finish(Backend& backend) override;

  // These are defined in batch_assembly.cc.
  std::shared_ptr<void> allocate_stack(std::string_view field, size_t item_bytes) const;
  /// Returns the batch's stacks. The first sample to get here decides what they hold.
  const Stacks& stacks_for(const LazySample& sample);
  void assemble();
  void assemble_from_slots();
  /// Returns a field of the batch. If its rows are yet to be written, it adds their writer.
  BatchField gather(const std::string& name, std::span<LazyField* const> fields,
                    std::vector<RowWriter>& writers);
  [[noreturn]] void refuse_mismatch(const Slot& slot, const std::string& difference);

  const Options options_;
  std::unique_ptr<BatchSink> sink_;
  /// Whether any steps are meant for an executor.
  const bool offloads_;
  /// The batch's "index" field.
  Array indices_;

  std::mutex stacks_mutex_;
  std::atomic<bool> has_stacks_ = false;
  Stacks stacks_;

  std::exception_ptr reported_failure_;
  AssembledBatch assembled_;
  SampleCounts counts_;
};

}  // namespace feedline
