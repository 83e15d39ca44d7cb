#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/batch_job.h"
#include "runtime/runtime.h"
#include "store/index_store.h"

namespace feedline {

/// Makes batches of the work items that a caller lists. Unlike Engine, it has no order, epochs or
/// ranks, so it serves loaders that bring their own, such as PyTorch's. Any thread may call it.
class BatchMaker {
 public:
  /// Without a source, every item must have a payload. Throws ConfigError if the steps cannot work.
  /// `folders` hold the payloads' files, and may have index files. Each ends with a slash.
  BatchMaker(const SourcePtr& source, std::vector<Op> ops, int threads,
             const std::vector<std::string>& folders = {});
  BatchMaker(const BatchMaker&) = delete;
  BatchMaker& operator=(const BatchMaker&) = delete;
  ~BatchMaker();

  /// Starts a batch, in `buffers` if they are given. A bad sample makes the whole batch fail.
  std::shared_ptr<BatchJob> start(std::vector<WorkItem> items,
                                  std::shared_ptr<BufferPool> buffers = nullptr);
  /// Waits up to `timeout` for a job to be done, and returns whether it is.
  bool wait(const BatchJob& job, Clock::duration timeout) const;
  /// Returns why JPEGs stay slower to load than they could be, or "".
  std::string index_problem() const { return indexes_->problem(); }

 private:
  std::shared_ptr<IndexStore> indexes_;
  Runtime runtime_;
  std::shared_ptr<BufferPool> buffers_ = std::make_shared<BufferPool>();
};

/// Reads a file into the field "image". Throws DataError for a file on which `DecodeImage` differs
/// from Pillow, which clips 16-bit gray and refuses a JPEG that is cut short.
Sample read_image_like_pillow(const std::string& path);

}  // namespace feedline
