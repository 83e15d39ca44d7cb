#pragma once

#include <deque>
#include <memory>

#include "order/streams/rewindable_reader.h"
#include "runtime/batch_supplier.h"
#include "runtime/filter_job.h"
#include "runtime/runtime.h"

namespace feedline {

/// Queues the samples of a stream that the pipeline's Filters keep, in order. No call waits.
class StreamSamples {
 public:
  /// What went wrong with samples and shards that therefore have no entry.
  struct Errors {
    std::vector<DataError> samples;
    std::vector<DataError> shards;

    void append(Errors more);
  };

  struct Entry {
    /// Its payload is null if the entry only marks the end of a pass whose last sample is dropped.
    WorkItem item;
    StreamPosition after;
    bool ends_pass = false;
    /// The sample's size in the shard.
    int64_t bytes = 0;
    /// What went wrong between the previous entry and this one.
    Errors errors = {};
  };

  /// How many samples `gather` is to queue.
  struct Demand {
    int64_t needed;
    /// For about this many more, the Filters run in advance.
    int64_t ahead = 0;
    /// Even if the Filters keep every sample that they run on, no more are queued than this.
    int64_t most = INT64_MAX;
    /// Whether the end of a pass is enough, and the next pass is left alone.
    bool stops_at_pass = false;
  };

  /// `runtime` and `reader` must outlive this. `max_error_rate` is 0 if bad samples are raised.
  StreamSamples(Runtime& runtime, RewindableReader& reader, int64_t seed, double max_error_rate)
      : runtime_(runtime), reader_(reader), seed_(seed), max_error_rate_(max_error_rate) {}
  StreamSamples(const StreamSamples&) = delete;
  StreamSamples& operator=(const StreamSamples&) = delete;
  ~StreamSamples();

  /// Queues samples until `demand` is met. Returns false if it has to wait.
  bool gather(const Demand& demand);
  bool is_filtering() const { return !chunks_.empty(); }
  const std::deque<Entry>& entries() const { return entries_; }
  Entry pop();

  BatchSupplier::Waiter waiter() const;
  std::string describe_wait() const;

 private:
  /// Samples that the Filters are deciding on.
  struct Chunk {
    std::shared_ptr<FilterJob> job;
    std::vector<Entry> entries;
    int64_t bytes = 0;
  };

  std::optional<Entry> read();
  void push(Entry entry);
  void drop(Entry entry);
  void collect_chunks();
  void start_chunks(const Demand& demand);

  Runtime& runtime_;
  RewindableReader& reader_;
  const uint64_t seed_;
  const double max_error_rate_;
  std::deque<Entry> entries_;
  /// The entries that have a sample, and those that end a pass.
  int64_t samples_ = 0;
  int64_t pass_ends_ = 0;

  std::deque<Chunk> chunks_;
  int64_t samples_in_chunks_ = 0;
  int64_t bytes_in_chunks_ = 0;
  int64_t pass_ends_in_chunks_ = 0;
  /// A moving average of the fraction that the Filters keep.
  double kept_fraction_ = 1;
  Errors dropped_errors_;
  int64_t passes_without_sample_ = 0;
};

}  // namespace feedline
