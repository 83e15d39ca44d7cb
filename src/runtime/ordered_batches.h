#pragma once

#include "order/epoch_orders.h"
#include "runtime/batch_supplier.h"

namespace feedline {

/// A batch of a numbered source, whose work items come from positions in an epoch's order.
class OrderedBatchJob final : public EpochBatchJob {
 public:
  OrderedBatchJob(std::shared_ptr<const PipelineContext> context,
                  std::shared_ptr<const Order> order, BatchSlice slice,
                  const BatchSupplier::Options& options);

  const Order& order() const { return *order_; }
  WorkItem item(int64_t slot) const override;

 private:
  WorkItem substitute_item(int64_t slot, int attempt) const override;

  std::shared_ptr<const Order> order_;
  int64_t seed_;
};

/// Supplies the batches of a numbered source.
class OrderedBatches final : public BatchSupplier {
 public:
  /// `orders` must outlive this.
  OrderedBatches(std::shared_ptr<const PipelineContext> context, EpochOrders& orders,
                 Options options)
      : context_(std::move(context)), orders_(orders), options_(std::move(options)) {}

  std::shared_ptr<EpochBatchJob> make(const Progress& progress, bool on_demand) override;

 private:
  std::shared_ptr<const PipelineContext> context_;
  EpochOrders& orders_;
  Options options_;
};

}  // namespace feedline
