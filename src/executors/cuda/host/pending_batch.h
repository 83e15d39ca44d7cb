#pragma once

#include "executors/cuda/host/launcher.h"
#include "plan/chain.h"

namespace feedline::cuda {

/// One sample's part of a field.
struct Item {
  /// If there is a program, this array has only a type and a shape.
  Array values;
  std::optional<GpuProgram> program;
};

/// Pads an item to `shape`, if it has a program. `fill` may have a value for each index along
/// `channel_axis`, which must then be the first or the last of three axes.
void pad(Item& item, const Shape& shape, size_t channel_axis, const Fill& fill);

/// A batch that is to be delivered on a GPU.
struct PendingGpuBatch {
  Batch batch;
  /// The fields that are built from items. Their arrays in `batch` have only a type and a shape.
  Named<std::vector<Item>> items;
  /// Applies the operators that work on whole batches.
  std::function<void(Batch&, Backend&)> finish;

  /// Returns how much GPU memory the batch will take.
  size_t bytes() const;
};

/// Queues all of the batch's work on the GPU, and returns the batch without waiting for it.
Batch launch_batch(PendingGpuBatch pending, const std::shared_ptr<const Streams>& streams,
                   Launcher& launcher);

}  // namespace feedline::cuda
