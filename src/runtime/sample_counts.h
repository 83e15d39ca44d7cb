#pragma once

#include <cstdint>

namespace feedline {

/// Counts what became of one sample, of a batch's samples, or of all that were delivered.
struct SampleCounts {
  /// Samples for which executors did all the work that was meant for them.
  int64_t offloaded = 0;
  /// Samples for which the CPU did some of that work.
  int64_t fallbacks = 0;
  int64_t cache_hits = 0;
  int64_t cache_misses = 0;
  /// Bytes that were read from the source.
  int64_t read_bytes = 0;
  /// Samples that came from `Job::supply_sample`.
  int64_t supplied_samples = 0;
  /// Batches that came whole from `BatchJob::supply_batch`.
  int64_t supplied_batches = 0;

  void operator+=(const SampleCounts& more) {
    offloaded += more.offloaded;
    fallbacks += more.fallbacks;
    cache_hits += more.cache_hits;
    cache_misses += more.cache_misses;
    read_bytes += more.read_bytes;
    supplied_samples += more.supplied_samples;
    supplied_batches += more.supplied_batches;
  }
};

}  // namespace feedline
