#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "executors/cuda/launch.h"

// Everything that feedline needs from CUDA. The module libfeedline_cuda.so implements it, so that
// nothing else needs the toolkit or a driver. Any thread may call these methods. They throw
// DeviceError.

namespace feedline::cuda {

/// A CUstream.
using Stream = void*;
/// A CUevent. It is complete once its stream has finished the work that was queued before it.
using Event = std::shared_ptr<void>;

/// One GPU's primary context, which the frameworks use too, and a memory pool of feedline's own.
class Driver {
 public:
  virtual ~Driver() = default;

  /// Returns the name of the GPU's model.
  virtual std::string name() const = 0;

  /// Creates a stream that does not synchronize with the default stream.
  virtual std::shared_ptr<void> make_stream() = 0;
  virtual Event record_event(Stream stream) = 0;
  /// Makes the stream wait for the event, and returns at once.
  virtual void wait(Stream stream, const Event& event) = 0;
  virtual bool is_complete(const Event& event) = 0;
  /// Returns whether an event recorded on the stream now would join or invalidate a graph capture.
  virtual bool is_capturing(Stream stream) = 0;
  /// Blocks the calling thread until the event is complete.
  virtual void synchronize(const Event& event) = 0;

  virtual std::shared_ptr<void> allocate_pinned(size_t bytes) = 0;
  // The next four take effect in the stream's order.
  virtual void* allocate(size_t bytes, Stream stream) = 0;
  virtual void release(void* memory, Stream stream) = 0;
  virtual void copy(void* to, const void* from, size_t bytes, Stream stream) = 0;
  virtual void launch(const char* kernel, int blocks, int threads, Launch jobs, Stream stream) = 0;

  /// Sets the size up to which the pool keeps released memory, and trims the pool to it.
  virtual void set_pool_limit(size_t bytes) = 0;
};

class Platform {
 public:
  virtual ~Platform() = default;

  /// Returns the number of GPUs, without taking memory on any of them.
  virtual int gpu_count() = 0;
  /// Returns the calling thread's current GPU, or 0 if it has none.
  virtual int current_gpu() = 0;
  virtual std::shared_ptr<Driver> open(int gpu) = 0;
};

/// The module's entry point, a `Platform* ()`. Change its name whenever this header's ABI changes.
#define FL_CUDA_ENTRY feedline_cuda_platform_1

/// Returns the platform, and loads the module at the first call.
Platform& platform();

}  // namespace feedline::cuda
