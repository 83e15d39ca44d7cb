#pragma once

#include <cstdint>

#include "runtime/busy_time.h"

namespace feedline {

/// What became of a batch's samples, or of all that were delivered.
struct SampleCounts {
  // Of a pipeline with devices.
  int64_t offloaded = 0;
  /// Those of which the CPU did work that was meant for a device.
  int64_t fallbacks = 0;
  int64_t cache_hits = 0;
  int64_t cache_misses = 0;
  /// From the source.
  int64_t read_bytes = 0;
  /// Whole batches that another job made.
  int64_t shared_batches = 0;
  int64_t remote_samples = 0;

  void operator+=(const SampleCounts& more) {
    offloaded += more.offloaded;
    fallbacks += more.fallbacks;
    cache_hits += more.cache_hits;
    cache_misses += more.cache_misses;
    read_bytes += more.read_bytes;
    shared_batches += more.shared_batches;
    remote_samples += more.remote_samples;
  }
};

}  // namespace feedline
