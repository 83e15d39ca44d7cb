#pragma once

#include "executors/cuda/host/releaser.h"

namespace feedline::cuda {

/// One loader's hold on a GPU. It lasts as long as any of that loader's batches.
struct Streams {
  explicit Streams(int number) : gpu(number), driver(platform().open(number)) {}

  int gpu;
  std::shared_ptr<Driver> driver;
  std::shared_ptr<void> upload = driver->make_stream();
  std::shared_ptr<void> compute = driver->make_stream();
  std::shared_ptr<void> download = driver->make_stream();
  /// Its stream is the only one that waits for the user's.
  mutable Releaser releaser{driver};
};

}  // namespace feedline::cuda
