#pragma once

#include <deque>
#include <memory>

#include "order/streams/stream_reader.h"
#include "runtime/batch_supplier.h"
#include "runtime/filter_job.h"
#include "runtime/runtime.h"

namespace feedline {

/// Queues the samples of a stream that the pipeline's Filters keep, in order. No call waits.
///
/// It holds on to the samples of batches that are not yet delivered. If those are cancelled, it
/// reads nothing again, and a Filter that drops duplicates does not see a sample a second time.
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
    size_t part = 0;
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

  struct Options {
    StreamReader::Options reading;
    int64_t seed;
    /// It is 0 if bad samples are raised.
    double max_error_rate;
  };

  /// `runtime` must outlive this.
  StreamSamples(Runtime& runtime, const Options& options, const StreamPosition& position)
      : runtime_(runtime), options_(options), last_read_(position), before_popped_(position) {}
  StreamSamples(const StreamSamples&) = delete;
  StreamSamples& operator=(const StreamSamples&) = delete;
  ~StreamSamples();

  /// Queues samples until `demand` is met. Returns false if it has to wait.
  bool gather(const Demand& demand);
  const std::deque<Entry>& entries() const { return entries_; }
  const Entry& pop();
  /// Puts back the entries that were popped after `position`. Returns false if it no longer has
  /// them, or if `gather` has failed in a way that it cannot go on from.
  bool rewind(const StreamPosition& position);
  /// Frees the popped entries before `position`.
  void release(const StreamPosition& position);

  /// Returns the numbers of the parts from which the Filters have seen many samples, and kept none.
  std::vector<size_t> parts_filtered_out() const;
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
  void count(const Entry& entry, int change);
  void push(Entry entry);
  void drop(Entry entry);
  void collect_chunks();
  void start_chunks(const Demand& demand);

  Runtime& runtime_;
  const Options options_;
  /// After a failure it is null, and is opened again at `last_read_`.
  std::unique_ptr<StreamReader> reader_;
  StreamPosition last_read_;
  std::exception_ptr read_failure_;
  bool is_broken_ = false;

  StreamPosition before_popped_;
  std::deque<Entry> popped_;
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
  /// For each part, how many samples the Filters have dropped, or -1 once they have kept one.
  std::vector<int64_t> dropped_by_part_ = std::vector<int64_t>(last_read_.parts.size());
  Errors dropped_errors_;
  int64_t passes_without_sample_ = 0;
};

}  // namespace feedline
