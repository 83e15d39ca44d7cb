#pragma once

#include <mutex>

#include "executors/cuda/host/gpu_submitter.h"
#include "executors/sharing/packed_batch.h"
#include "runtime/job.h"

namespace feedline {

/// What the jobs of a loader share that make its batches.
struct BatchContext : PipelineContext {
  Sharding sharding;
  int64_t seed;
  OnError on_error;
  std::shared_ptr<BufferPool> buffers;
  /// Whether other jobs want its batches, so that each is finished on the CPU.
  bool shares;
};

/// Where a batch goes besides its consumer.
class Outlet {
 public:
  virtual ~Outlet() = default;
  /// Memory for a stack, or null. `take` replaces what lies in it.
  virtual std::shared_ptr<void> reserve(size_t bytes) = 0;
  virtual void take(MadeBatch& made) = 0;
  virtual void give_up() = 0;
};

/// One batch in the making. The worker that finishes its last sample puts it together. A batch for
/// a GPU is then sent there, with what is pending.
class BatchJob final : public Job {
 public:
  BatchJob(const std::shared_ptr<const BatchContext>& workshop, std::shared_ptr<const Order> order,
           BatchSlice share);

  const BatchSlice& share() const { return share_; }
  const Order& order() const { return *order_; }
  Pick pick(int64_t slot) const override;

  void enlist(int64_t sequence, std::function<void(Wake)> wake) override;

  // Before it is opened:
  void pass_on_to(std::shared_ptr<Outlet> outlet) { outlet_ = std::move(outlet); }
  /// Ends it, in place of any work.
  void supply(MadeBatch made);

  void cancel() override;
  bool done() const override { return done_ && (!ticket_ || failure_ || ticket_->is_done()); }
  /// The memory of the samples finished so far.
  int64_t bytes() const { return bytes_; }

  // Once it is done:

  /// Throws what the batch failed with, if it did.
  Batch& result();
  const std::vector<DataError>& bad_samples() const { return made_.bad_samples; }
  const SampleCounts& counts() const { return counts_; }

 private:
  /// What a batch adds to a slot.
  struct Member {
    int substitutes = 0;
    std::optional<DataError> error;
    /// For the fields that a GPU is to make, whose arrays have only a type and a shape.
    Named<cuda::Recipe> recipes;
  };

  struct Stack {
    DType dtype;
    Shape item_shape;
    size_t item_bytes;
    std::shared_ptr<void> memory;

    char* item(int64_t slot) const { return static_cast<char*>(memory.get()) + slot * item_bytes; }
  };

  int64_t position_of(int64_t slot) const;
  DrawKey key_at(int64_t position) const;
  DrawKey key_of(int64_t slot) const override { return key_at(position_of(slot)); }
  bool stands_in(int64_t slot) const {
    return slot >= share_.samples || members_[slot].substitutes > 0;
  }
  void complete(int64_t slot, Backend& backend) override;
  void leave_to_gpu(int64_t slot, const std::string& name, LazyField& lazy, Backend& backend);
  void substitute(int64_t slot, const DataError& cause) override;

  // In batch_assembly.cc.
  Stack make_stack(std::string_view field, DType dtype, const Shape& item_shape) const;
  std::shared_ptr<void> place_in_stack(const std::string& field, const LazyField& lazy,
                                       int64_t slot);
  void finish(Backend& backend) override;
  void assemble();
  void mix_and_send(Backend& backend);
  BatchField gather(const std::string& name);
  void consign(const std::string& name, BatchField& field, const LazyField& first);
  [[noreturn]] void refuse_mismatch(const Slot& slot, const std::string& difference);

  const BatchContext& batching_;
  std::shared_ptr<const Order> order_;
  BatchSlice share_;
  std::vector<Member> members_;
  std::atomic<int64_t> bytes_ = 0;

  std::shared_ptr<Outlet> outlet_;
  std::unique_ptr<cuda::GpuSubmitter::Ticket> ticket_;  ///< Null if it is delivered on the CPU.
  Named<std::vector<cuda::Item>> gpu_items_;

  std::mutex stacks_mutex_;
  Named<Stack> stacks_;

  MadeBatch made_;
  SampleCounts counts_;
};

}  // namespace feedline
