#pragma once

#include <deque>
#include <memory>

#include "executors/remote/remote_executor.h"
#include "executors/sharing/sharing.h"
#include "order/epoch_orders.h"
#include "runtime/scheduler.h"

namespace feedline {

/// Keeps the batches that come next in the making.
/// Only `wait` may be called from several threads at once.
class Prefetcher {
 public:
  /// Without a `depth`, it chooses one, and goes further while a slow sample starves the workers.
  /// `relay` may be null. Unless `crosses_epochs`, an epoch's work starts when it is asked for.
  Prefetcher(std::shared_ptr<const BatchContext> workshop, int threads, std::optional<int> depth,
             std::shared_ptr<RemoteExecutor> relay, bool crosses_epochs);
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher() { stop(std::nullopt); }

  static int default_depth(int threads, int64_t batch_size, const Devices& devices);

  /// The job for the step that follows `progress`, or null if its epoch has no step left.
  std::shared_ptr<BatchJob> front(const Progress& progress, EpochOrders& orders);
  /// While set, no batch is started before it is asked for.
  void set_on_demand(bool is_on_demand) { is_on_demand_ = is_on_demand; }
  /// Whether `front` would add a job if the workers ran out of work.
  bool may_go_further() const;
  void wait(const BatchJob& job, bool until_starving, Clock::duration patience) const {
    scheduler_.wait(job, until_starving, patience);
  }
  /// Drops the front job, which is done, and starts another.
  void pop(EpochOrders& orders);
  void clear();
  void start_over(std::shared_ptr<const BatchContext> workshop) {
    clear();
    sharing_.reset();
    workshop_ = std::move(workshop);
  }
  /// Before the first batch. If it cannot be done, every batch is made here.
  void share(const SharePlan& plan);
  /// Why nothing is shared, or "".
  std::string sharing_problem() const { return sharing_ ? sharing_->problem() : sharing_problem_; }
  int sharing_jobs() const { return sharing_ ? sharing_->members() : 0; }

  bool is_idle() const { return scheduler_.is_idle(); }
  int threads() const { return scheduler_.threads(); }
  World world() const { return workshop_->sharding.world; }
  int64_t seed() const { return workshop_->seed; }
  /// What holds up the next batch. A sample that one of `suspects` has comes first.
  std::string describe_stall(const std::vector<pthread_t>& suspects) const;
  void stop(std::optional<Clock::duration> patience);

 private:
  size_t depth() const;
  void report_shortage() const;
  bool push(const Progress& progress, const std::shared_ptr<const Order>& order);
  void fill(size_t depth, EpochOrders& orders);

  std::shared_ptr<const BatchContext> workshop_;
  std::shared_ptr<RemoteExecutor> relay_;
  std::shared_ptr<Intake> intake_;
  bool crosses_epochs_;
  bool is_on_demand_ = false;
  bool is_depth_given_;
  bool adaptive_;
  size_t depth_;
  int64_t sample_bytes_ = 0;  ///< In the last batch that was made here.
  bool blocked_ = false;      ///< The next epoch may not start yet, or has no step.
  std::deque<std::shared_ptr<BatchJob>> jobs_;
  Scheduler scheduler_;
  std::optional<Sharing> sharing_;
  std::string sharing_problem_;
};

}  // namespace feedline
