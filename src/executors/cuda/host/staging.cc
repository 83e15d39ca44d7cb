#include "executors/cuda/host/staging.h"

#include "feedline/error.h"

namespace feedline::cuda {
namespace {

constexpr size_t kBlocksPerSlot = 8;
constexpr int64_t kMostStagingBlocks = 64;

}  // namespace

StagingPool::StagingPool(std::shared_ptr<Driver> driver, size_t slot_bytes)
    : driver_(std::move(driver)),
      block_bytes_(slot_bytes / kBlocksPerSlot),
      blocks_left_(kMostStagingBlocks),
      buffers_(std::make_shared<BufferPool>(kMostStagingBlocks,
                                            [this](size_t bytes) { return pin(bytes); })) {}

std::shared_ptr<StagingBlock> StagingPool::acquire() {
  std::shared_ptr<void> memory = buffers_->acquire(block_bytes_);
  return memory ? std::make_shared<StagingBlock>(StagingBlock{std::move(memory)}) : nullptr;
}

std::shared_ptr<void> StagingPool::pin(size_t bytes) {
  if (--blocks_left_ < 0) return nullptr;
  try {
    return driver_->allocate_pinned(bytes);
  } catch (const DeviceError&) {
    blocks_left_ = 0;  // Staging is optional, and the launcher reports a GPU that has failed.
    return nullptr;
  }
}

void BatchStaging::add(std::string_view field, GpuProgram& program) {
  // Counting the constants too ensures that the program and its block fit one slot together.
  if (program.input_bytes() > pool_->block_bytes()) return;
  const size_t bytes = program.bytes_to_stage();
  // A small field would leave its block nearly empty, and takes the submitter little time.
  if (bytes * samples_ < pool_->block_bytes() / 4) return;
  std::unique_lock lock(mutex_);
  const auto* open = open_blocks_.find(field);
  const bool has_room = open != nullptr && (*open)->used + bytes <= pool_->block_bytes();
  std::shared_ptr<StagingBlock> block = has_room ? *open : pool_->acquire();
  if (!block) return;
  if (!has_room) open_blocks_.set(field, block);
  const size_t offset = std::exchange(block->used, block->used + bytes);
  lock.unlock();
  program.stage(std::move(block), offset);
}

}  // namespace feedline::cuda
