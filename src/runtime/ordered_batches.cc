#include "runtime/ordered_batches.h"

namespace feedline {

std::shared_ptr<EpochBatchJob> OrderedBatches::make(const Progress& progress, bool /*on_demand*/) {
  std::shared_ptr<const Order> order = orders_.of(progress.epoch);
  std::optional<BatchSlice> slice = options_.sharding.slice_at(progress, *order);
  if (!slice) return nullptr;
  return std::make_shared<OrderedBatchJob>(context_, std::move(order), std::move(*slice), options_);
}

OrderedBatchJob::OrderedBatchJob(std::shared_ptr<const PipelineContext> context,
                                 std::shared_ptr<const Order> order, BatchSlice slice,
                                 const BatchSupplier::Options& options)
    : EpochBatchJob(std::move(context), std::move(slice), options.on_error, options.buffers),
      order_(std::move(order)),
      seed_(options.seed) {}

WorkItem OrderedBatchJob::item(int64_t slot) const {
  const int64_t position = slot < slice().samples
                               ? slice().first_position + slot * slice().stride
                               : slice().first_padding_position + slot - slice().samples;
  const DrawKey key{static_cast<uint64_t>(seed_), static_cast<uint64_t>(slice().before.epoch),
                    static_cast<uint64_t>(position)};
  return {key, (*order_)[slice().wrap(position)]};
}

// Substitutes come from the epoch's order, so that what a sampler leaves out stays out. The batch's
// own bucket is tried first, but it may have no good sample.
WorkItem OrderedBatchJob::substitute_item(int64_t slot, int attempt) const {
  static const uint64_t kStream = hash("substitute");
  WorkItem result = item(slot);
  Random draws(result.key.seed, kStream, result.key.epoch, result.key.position);
  // The draws of earlier attempts are repeated and discarded, so no generator has to be kept.
  for (int tried = 0; tried <= attempt; ++tried) {
    const PositionRange pool =
        tried < kMaxSubstitutes / 2 ? slice().pool : PositionRange{0, order_->size()};
    result.index = (*order_)[pool.first + draws.below(pool.size)];
  }
  return result;
}

}  // namespace feedline
