#pragma once

#include <deque>
#include <memory>

#include "runtime/batch_supplier.h"
#include "runtime/runtime.h"

namespace feedline {

/// Keeps the jobs for the next batches running, and decides how many. One thread at a time may use
/// it.
class Prefetcher {
 public:
  struct Options {
    Sharding sharding;
    int64_t seed;
    /// The number of batches to keep ahead. By default it is what the workers and executors need,
    /// and more while a slow sample starves the workers.
    std::optional<int> depth;
    /// Whether the next epoch's batches may start before the consumer asks for that epoch.
    bool crosses_epochs;
    /// The `sample_bytes` of the prefetcher that this one replaces.
    int64_t sample_bytes = 0;
  };

  /// `runtime` must have been started, and must outlive the prefetcher.
  Prefetcher(Runtime& runtime, std::unique_ptr<BatchSupplier> supplier, Options options);
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher() { clear(); }

  /// Returns the number of batches that it takes to keep the worker threads and devices busy.
  static int64_t default_depth(int threads, int64_t batch_size, Lookahead devices);

  const Options& options() const { return options_; }
  /// Returns the mean size of a sample in the latest batches that this process made, or 0.
  int64_t sample_bytes() const { return sample_bytes_; }
  /// While this is set, no batch is started before it is asked for.
  void set_on_demand(bool is_on_demand) { is_on_demand_ = is_on_demand; }

  /// Returns the job for the step that follows `progress`, or null if its epoch has no step left or
  /// the supplier is waiting.
  std::shared_ptr<EpochBatchJob> front(const Progress& progress);
  const BatchSupplier& supplier() const { return *supplier_; }
  /// Returns whether `front` would add a job if the workers ran out of work.
  bool may_go_deeper() const;
  /// Drops the front job, which must be done, and starts another.
  void pop();
  /// Cancels all jobs.
  void clear();

  /// Says what holds up the next batch. It looks first at the samples of the `suspects` threads.
  std::string describe_stall(const std::vector<pthread_t>& suspects) const;

 private:
  int threads() const { return runtime_.scheduler()->threads(); }
  size_t depth() const;
  void measure_samples();
  void report_shortage() const;
  bool push(const Progress& progress);
  void fill(size_t depth);

  Runtime& runtime_;
  const std::unique_ptr<BatchSupplier> supplier_;
  const Options options_;
  const int64_t default_depth_;
  bool is_on_demand_ = false;
  int64_t sample_bytes_;
  /// Whether no job can be added, because the next epoch may not start yet or has no step.
  bool is_blocked_ = false;
  /// Whether the supplier has failed to make the job after the last one.
  bool has_failed_ = false;
  std::deque<std::shared_ptr<EpochBatchJob>> jobs_;
};

}  // namespace feedline
