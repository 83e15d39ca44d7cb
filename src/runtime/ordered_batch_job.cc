#include "runtime/ordered_batch_job.h"

namespace feedline {

OrderedBatchJob::OrderedBatchJob(std::shared_ptr<const PipelineContext> context,
                                 std::shared_ptr<const Order> order, BatchSlice slice, int64_t seed,
                                 OnError on_error, std::shared_ptr<BufferPool> buffers)
    : BatchJob(std::move(context), {.samples = slice.samples,
                                    .padding = slice.padding,
                                    .capacity = std::min(slice.full_size, slice.pool.size),
                                    .on_error = on_error,
                                    .buffers = std::move(buffers)}),
      order_(std::move(order)),
      slice_(std::move(slice)),
      seed_(seed) {}

WorkItem OrderedBatchJob::item(int64_t slot) const {
  const int64_t position = slot < slice_.samples
                               ? slice_.first_position + slot * slice_.stride
                               : slice_.first_padding_position + slot - slice_.samples;
  const DrawKey key{static_cast<uint64_t>(seed_), static_cast<uint64_t>(slice_.before.epoch),
                    static_cast<uint64_t>(position)};
  return {key, (*order_)[slice_.wrap(position)]};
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
        tried < kMaxSubstitutes / 2 ? slice_.pool : PositionRange{0, order_->size()};
    result.index = (*order_)[pool.first + draws.below(pool.size)];
  }
  return result;
}

}  // namespace feedline
