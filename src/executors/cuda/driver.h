#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "executors/cuda/launch.h"

// All that feedline asks of CUDA. The separate module implements it, so that nothing else needs the
// toolkit or a driver. Any thread may call these, and they throw DeviceError.

namespace feedline::cuda {

/// A CUstream.
using Stream = void*;
/// Complete once all is done that its stream was given before it.
using Event = std::shared_ptr<void>;

/// One GPU's primary context, which the frameworks use too, and a pool of memory of our own.
class Driver {
 public:
  virtual ~Driver() = default;

  /// The GPU's model.
  virtual std::string name() const = 0;

  /// It does not wait for the default stream.
  virtual std::shared_ptr<void> make_stream() = 0;
  virtual Event mark(Stream stream) = 0;
  /// Makes the stream wait, and returns at once.
  virtual void wait(Stream stream, const Event& event) = 0;
  virtual bool is_complete(const Event& event) = 0;
  /// Whether an event on it now would become part of a graph, or spoil one.
  virtual bool is_capturing(Stream stream) = 0;
  /// Sleeps until then.
  virtual void synchronize(const Event& event) = 0;

  virtual std::shared_ptr<void> allocate_pinned(size_t bytes) = 0;
  // These take effect in the stream's order.
  virtual void* allocate(size_t bytes, Stream stream) = 0;
  virtual void release(void* memory, Stream stream) = 0;
  virtual void copy(void* to, const void* from, size_t bytes, Stream stream) = 0;
  virtual void launch(const char* kernel, int blocks, int threads, Launch jobs, Stream stream) = 0;

  /// Released memory stays in the pool, up to this size of the pool.
  virtual void keep(size_t bytes) = 0;
};

class Platform {
 public:
  virtual ~Platform() = default;

  /// It takes no memory on any of them.
  virtual int gpu_count() = 0;
  /// The calling thread's, or else 0.
  virtual int current_gpu() = 0;
  virtual std::shared_ptr<Driver> open(int gpu) = 0;
};

/// The module's one export, a `Platform* ()`. Its name changes with this header.
#define FL_CUDA_ENTRY feedline_cuda_platform_1

/// Loads the module at the first call.
Platform& platform();

}  // namespace feedline::cuda
