#pragma once

#include <atomic>
#include <mutex>

#include "core/memory.h"
#include "executors/cuda/driver.h"
#include "executors/cuda/host/gpu_program.h"
#include "feedline/sample.h"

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
  /// How many more blocks may be pinned. The pool keeps them all, so this never rises.
  std::atomic<int64_t> blocks_left_;
  const std::shared_ptr<BufferPool> buffers_;
};

/// Packs the inputs of one batch's programs into pinned blocks, from which the GPU copies them.
///
/// Worker threads do this while a sample's bytes are still in their cache, and can then reuse its
/// memory. Otherwise the submitter thread would copy every sample, and limit the loader's speed.
class BatchStaging {
 public:
  BatchStaging(std::shared_ptr<StagingPool> pool, int64_t samples)
      : pool_(std::move(pool)), samples_(samples) {}

  /// Stages a program's inputs if that is worthwhile and there is room. If not, the launcher writes
  /// them later. Several threads may call this at once, but none after the batch has gone to the
  /// launcher.
  void add(std::string_view field, GpuProgram& program);
  /// Lets go of the blocks, so that only the programs keep them.
  void finish() { open_blocks_ = {}; }

 private:
  const std::shared_ptr<StagingPool> pool_;
  const int64_t samples_;
  std::mutex mutex_;
  /// Fields are launched one after another, so a block that two shared would be sent twice.
  Named<std::shared_ptr<StagingBlock>> open_blocks_;
};

}  // namespace feedline::cuda
