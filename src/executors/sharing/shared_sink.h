#pragma once

#include <atomic>

#include "executors/sharing/packed_batch.h"
#include "executors/sharing/shared_batch_table.h"

namespace feedline {

/// Finishes a batch on the CPU, so that other jobs can use it, and then passes it to the next sink.
class SharedSink final : public BatchSink {
 public:
  explicit SharedSink(std::unique_ptr<BatchSink> next) : next_(std::move(next)) {}

  /// Has the batch built in shared memory and published under `name`, which this job has claimed.
  /// `is_made` is set when the batch is finished or has failed.
  void publish_to(const std::shared_ptr<SharedBatchTable>& table, SharedBatchTable::Name name,
                  std::shared_ptr<std::atomic<bool>> is_made) {
    writer_ = std::make_shared<SharedBatchTable::Writer>(table, name);
    table_ = table;
    name_ = name;
    is_made_ = std::move(is_made);
  }

  std::shared_ptr<void> allocate(std::string_view field, size_t bytes) override {
    const auto size = static_cast<int64_t>(std::min<size_t>(bytes, INT64_MAX / 2));
    if (std::shared_ptr<void> memory = writer_ ? writer_->reserve(size) : nullptr) return memory;
    return next_->allocate(field, bytes);
  }

  void deliver(AssembledBatch& assembled, BatchSteps steps, Backend& cpu) override {
    if (steps) steps(assembled.batch, cpu);
    if (writer_) {
      *is_made_ = true;
      Array block = writer_->publish(pack_batch(assembled, writer_->reserved()));
      if (block.memory()) assembled = unpack_batch(std::move(block));
      writer_ = nullptr;
    }
    next_->deliver(assembled, nullptr, cpu);
  }

  void fail() override {
    next_->fail();
    if (!writer_) return;
    *is_made_ = true;
    table_->abandon(name_);
    writer_ = nullptr;
  }

  void cancel() override { next_->cancel(); }
  bool is_done() const override { return next_->is_done(); }
  Batch& result() override { return next_->result(); }

 private:
  std::unique_ptr<BatchSink> next_;
  std::shared_ptr<SharedBatchTable::Writer> writer_;
  std::shared_ptr<SharedBatchTable> table_;
  SharedBatchTable::Name name_{};
  std::shared_ptr<std::atomic<bool>> is_made_;
};

}  // namespace feedline
