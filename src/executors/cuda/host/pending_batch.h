#pragma once

#include "executors/cuda/host/launcher.h"
#include "plan/chain.h"

namespace feedline::cuda {

/// One sample's part of a field.
struct Item {
  /// With a recipe, it has only a type and a shape.
  Array values;
  std::optional<Recipe> recipe;
};

/// Makes an item with a recipe as large as `shape`. `fill` may have a value for each index along
/// `channel_axis`, which is then the first or the last of three.
void pad(Item& item, const Shape& shape, size_t channel_axis, const Fill& fill);

/// A batch that is to be delivered on a GPU.
struct PendingGpuBatch {
  Batch batch;
  /// For these fields, the batch's arrays have only a type and a shape.
  Named<std::vector<Item>> items;
  /// Applies the operators that work on whole batches.
  std::function<void(Batch&, Backend&)> finish;

  /// What the batch will take of the GPU's memory.
  size_t bytes() const;
};

/// Gives the GPU all the work, and returns without waiting for it.
Batch unload(PendingGpuBatch pending, const std::shared_ptr<const Streams>& streams,
             Launcher& launcher);

}  // namespace feedline::cuda
