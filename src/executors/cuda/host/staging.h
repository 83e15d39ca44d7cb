#pragma once

#include "core/memory.h"
#include "executors/cuda/driver.h"
#include "executors/cuda/host/gpu_program.h"

namespace feedline::cuda {

/// A loader's pinned memory for staged inputs, in blocks of one size. Any thread may use it.
class StagingPool {
 public:
  /// `slot_bytes` is the size of the launcher's slots.
  StagingPool(std::shared_ptr<Driver> driver, size_t slot_bytes);

  size_t block_bytes() const { return block_bytes_; }
  /// Returns an empty block, or null if the pool has reached its limit.
  std::shared_ptr<StagingBlock> acquire();

 private:
  std::shared_ptr<void> pin(size_t bytes);

  const std::shared_ptr<Driver> driver_;
  const size_t block_bytes_;
  std::atomic<int64_t> blocks_left_;
  const std::shared_ptr<BufferPool> buffers_;
};

/// Packs the inputs of one batch's programs into pinned blocks, from which the GPU copies them.
///
/// Worker threads do this while a sample's bytes are still in their cache, and can then reuse its
/// memory. Otherwise the submitter thread would copy every sample, and limit the loader's speed.
class BatchStaging {
 public:
  explicit BatchStaging(std::shared_ptr<StagingPool> pool) : pool_(std::move(pool)) {}

  /// Stages a program's inputs if there is room. If not, the launcher writes them later. Several
  /// threads may call this at once, but none after the batch has gone to the launcher.
  void add(GpuProgram& program);
  /// Lets go of the last block, so that only the programs keep it.
  void finish() { block_ = nullptr; }

 private:
  const std::shared_ptr<StagingPool> pool_;
  std::mutex mutex_;
  std::shared_ptr<StagingBlock> block_;
};

}  // namespace feedline::cuda
