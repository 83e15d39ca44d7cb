#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include "core/memory.h"
#include "engine/pipeline.h"
#include "sources/index_store.h"

namespace feedline {

/// What all of a loader's jobs share. It lasts as long as any of them.
struct Workshop {
  Pipeline pipeline;
  Sharding sharding;
  OnError on_error;
  std::shared_ptr<BufferPool> buffers;
  std::shared_ptr<BusyTime> busy;
  std::shared_ptr<IndexStore> indexes;
};

/// One batch in the making. Any number of workers take its samples, one at a time, and the last
/// to finish puts the batch together.
class BatchJob {
 public:
  BatchJob(std::shared_ptr<const Workshop> workshop, std::shared_ptr<const Order> order,
           Share share);

  const Share& share() const { return share_; }

  /// Prepares samples until none is left to take. Returns whether this call finished the batch.
  bool work(Backend& backend);
  /// Workers take no more samples.
  void cancel() { next_slot_ = std::ssize(slots_); }
  bool has_work() const { return next_slot_ < std::ssize(slots_); }
  bool done() const { return done_; }
  /// The memory of the samples finished so far.
  int64_t bytes() const { return bytes_; }

  // Once it is done:

  /// Throws what the batch failed with, if it did.
  Batch& result();
  const std::vector<DataError>& bad_samples() const { return bad_samples_; }

 private:
  struct Slot {
    int64_t source_index = 0;
    bool stands_in = false;
    DraftSample fields;
    std::optional<DataError> error;
    std::exception_ptr failure;
  };

  struct Stack {
    DType dtype;
    Shape item_shape;
    size_t item_bytes;
    std::shared_ptr<void> memory;

    char* item(int64_t slot) const { return static_cast<char*>(memory.get()) + slot * item_bytes; }
  };

  void fill_slot(int64_t slot, Backend& backend);
  DraftSample prepare(int64_t slot, int64_t index, Cursor place, Backend& backend);
  Stack make_stack(std::string_view field, DType dtype, const Shape& item_shape) const;
  std::shared_ptr<void> place_in_stack(const std::string& field, const Chain& chain, int64_t slot);
  void finish(Backend& backend);
  void assemble();
  BatchField gather(const std::string& name);
  [[noreturn]] void refuse_mismatch(const Slot& slot, const std::string& difference);

  std::shared_ptr<const Workshop> workshop_;
  std::shared_ptr<const Order> order_;
  Share share_;
  std::vector<Slot> slots_;
  std::atomic<int64_t> next_slot_ = 0;
  std::atomic<int64_t> unfinished_;
  std::atomic<int64_t> bytes_ = 0;
  std::atomic<bool> done_ = false;

  std::mutex stacks_mutex_;
  Named<Stack> stacks_;

  Batch batch_;
  std::exception_ptr failure_;
  std::vector<DataError> bad_samples_;
};

}  // namespace feedline
