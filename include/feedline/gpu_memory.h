#pragma once

#include "feedline/array.h"

namespace feedline {

/// The memory of one field of a batch that is delivered on a GPU. The GPU may still be filling it.
class FEEDLINE_API GpuMemory {
 public:
  virtual ~GpuMemory() = default;

  /// Returns CUDA's device number for the GPU.
  virtual int device() const = 0;
  /// Makes `stream`, a `cudaStream_t`, wait until the values are ready. When the last reference to
  /// the memory is dropped, it is reused only after the work that the stream has been given by
  /// then. The stream must exist until that last reference is dropped.
  virtual void use_on(void* stream) const = 0;
  /// Blocks the calling thread until the values are ready.
  virtual void wait() const = 0;
  /// Waits for `array`, which is one of the field's arrays, and returns a copy in host memory.
  virtual Array to_cpu(const Array& array) const = 0;
};

}  // namespace feedline
