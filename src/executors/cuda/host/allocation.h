#pragma once

#include <mutex>
#include <vector>

#include "executors/cuda/host/streams.h"
#include "feedline/sample.h"

namespace feedline::cuda {

/// A block of GPU memory. It is freed once every stream that it was used on has got that far.
class Allocation final : public GpuMemory, public std::enable_shared_from_this<Allocation> {
 public:
  /// It may be used at once on `stream`.
  Allocation(std::shared_ptr<const Streams> streams, size_t bytes, Stream stream);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() override;

  uint8_t* data() const { return data_; }
  /// Its contents are complete at `ready`, which must follow all its uses so far.
  void publish(Event ready);
  /// An array at `offset` that keeps it alive.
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

/// The same values in memory of their own. The field must be on a GPU.
BatchField clone(BatchField field);

}  // namespace feedline::cuda
