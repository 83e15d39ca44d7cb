#pragma once

#include <deque>
#include <memory>

#include "order/streams/stream_reader.h"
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
    /// Those since the entry before.
    Errors errors = {};
  };

  /// `runtime` must outlive this.
  StreamSamples(Runtime& runtime, int64_t seed, const StreamReader::Options& options,
                StreamPosition position);
  StreamSamples(const StreamSamples&) = delete;
  StreamSamples& operator=(const StreamSamples&) = delete;
  ~StreamSamples();

  /// Goes on until `needed` samples are queued or, with `stops_at_pass`, until a pass ends among
  /// them. Returns false if it has to wait. The Filters also run for about `spare` more samples.
  bool gather(int64_t needed, int64_t spare, bool stops_at_pass);
  const std::deque<Entry>& entries() const { return entries_; }
  Entry pop();

  BatchSupplier::Waiter waiter() const;
  std::string describe_wait() const;

 private:
  /// Samples that the Filters are deciding on.
  struct Chunk {
    std::shared_ptr<FilterJob> job;
    std::vector<Entry> entries;
  };

  std::optional<Entry> read();
  void push(Entry entry);
  void drop(Entry entry);
  void collect_chunks();
  void start_chunks(int64_t needed, int64_t spare, bool stops_at_pass);

  Runtime& runtime_;
  const uint64_t seed_;
  StreamReader reader_;
  std::deque<Entry> entries_;
  /// The entries that have a sample, and those that end a pass.
  int64_t samples_ = 0;
  int64_t pass_ends_ = 0;

  std::deque<Chunk> chunks_;
  int64_t samples_in_chunks_ = 0;
  int64_t pass_ends_in_chunks_ = 0;
  /// A moving average of the fraction that the Filters keep.
  double kept_fraction_ = 1;
  Errors dropped_errors_;
  int64_t passes_without_sample_ = 0;
};

}  // namespace feedline
