#pragma once

#include "order/order.h"
#include "runtime/batch_job.h"

namespace feedline {

/// A batch of a numbered source, whose work items come from positions in an epoch's order.
class OrderedBatchJob final : public BatchJob {
 public:
  OrderedBatchJob(std::shared_ptr<const PipelineContext> context,
                  std::shared_ptr<const Order> order, BatchSlice slice, int64_t seed,
                  OnError on_error, std::shared_ptr<BufferPool> buffers);

  const BatchSlice& slice() const { return slice_; }
  const Order& order() const { return *order_; }
  WorkItem item(int64_t slot) const override;

 private:
  WorkItem substitute_item(int64_t slot, int attempt) const override;

  std::shared_ptr<const Order> order_;
  BatchSlice slice_;
  int64_t seed_;
};

}  // namespace feedline
