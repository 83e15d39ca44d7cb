#pragma once

#include "executors/cuda/host/deferred_releaser.h"

namespace feedline::cuda {

/// One loader's streams and memory pool on a GPU. They last as long as any of that loader's
/// batches.
struct Streams {
  explicit Streams(int number) : gpu(number), driver(platform().open(number)) {}

  int gpu;
  std::shared_ptr<Driver> driver;
  std::shared_ptr<void> upload = driver->make_stream();
  std::shared_ptr<void> compute = driver->make_stream();
  std::shared_ptr<void> download = driver->make_stream();
  /// The releaser's stream is the only one that waits for the user's streams.
  mutable DeferredReleaser releaser{driver};
};

}  // namespace feedline::cuda
