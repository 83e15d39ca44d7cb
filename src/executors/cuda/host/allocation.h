#pragma once

#include <mutex>
#include <vector>

#include "executors/cuda/host/streams.h"
#include "feedline/sample.h"

namespace feedline::cuda {

/// A block of GPU memory. It is freed once every stream that used it has finished the work that was
/// queued when it was dropped.
class Allocation final : public GpuMemory, public std::enable_shared_from_this<Allocation> {
 public:
  /// Allocates memory that may be used on `stream` at once.
  Allocation(std::shared_ptr<const Streams> streams, size_t bytes, Stream stream);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() override;

  uint8_t* data() const { return data_; }
  /// Declares the contents complete at the event `ready`, which must follow all uses so far.
  void publish(Event ready);
  /// Returns an array at `offset` that keeps this allocation alive.
  Array view(DType dtype, Shape shape, size_t offset);

  int device() const override { return streams_->gpu; }
  void use_on(void* stream) const override;
  void wait() const override { streams_->driver->synchronize(ready_); }
  Array to_cpu(const Array& array) const override;
  std::shared_ptr<Allocation> clone() const;

 private:
  std::shared_ptr<const Streams> streams_;
  size_t bytes_;
  mutable std::vector<Stream> users_;
  uint8_t* data_;
  Event ready_;
  mutable std::mutex mutex_;
};

/// Returns a copy of the field in new GPU memory. The field must be on a GPU.
BatchField clone(BatchField field);

}  // namespace feedline::cuda
