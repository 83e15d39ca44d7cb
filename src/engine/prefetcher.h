#pragma once

#include <deque>
#include <memory>

#include "engine/epoch_orders.h"
#include "engine/scheduler.h"

namespace feedline {

/// Keeps the batches that come next in the making, across the end of an epoch too.
/// Only `wait` may be called from several threads at once.
class Prefetcher {
 public:
  /// Without a `depth`, it chooses one, and goes further while a slow sample starves the workers.
  Prefetcher(std::shared_ptr<const Workshop> workshop, int threads, std::optional<int> depth);
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher() { clear(); }

  static int default_depth(int threads, int64_t batch_size);

  /// The job for the step that follows `progress`, or null if its epoch has no step left.
  std::shared_ptr<BatchJob> front(const Progress& progress, EpochOrders& orders);
  /// Whether `front` would add a job if the workers ran out of work.
  bool may_go_further() const;
  void wait(const BatchJob& job, bool until_starving, Clock::duration patience) const {
    scheduler_.wait(job, until_starving, patience);
  }
  /// Drops the front job, which is done, and starts another.
  void pop(EpochOrders& orders);
  void clear();
  void start_over(std::shared_ptr<const Workshop> workshop) {
    clear();
    workshop_ = std::move(workshop);
  }

  int threads() const { return scheduler_.threads(); }
  World world() const { return workshop_->sharding.world; }
  void stop(std::optional<Clock::duration> patience);

 private:
  bool push(const Progress& progress, const std::shared_ptr<const Order>& order);
  void fill(size_t depth, EpochOrders& orders);

  std::shared_ptr<const Workshop> workshop_;
  bool adaptive_;
  size_t depth_;
  bool blocked_ = false;  ///< The next epoch has no order yet, or no step.
  std::deque<std::shared_ptr<BatchJob>> jobs_;
  Scheduler scheduler_;
};

}  // namespace feedline
