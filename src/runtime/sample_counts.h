#pragma once

#include <array>
#include <atomic>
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

  static constexpr std::array kMembers{
      &SampleCounts::offloaded,       &SampleCounts::fallbacks,  &SampleCounts::cache_hits,
      &SampleCounts::cache_misses,    &SampleCounts::read_bytes, &SampleCounts::supplied_samples,
      &SampleCounts::supplied_batches};

  void operator+=(const SampleCounts& more) {
    for (const auto member : kMembers) this->*member += more.*member;
  }
  /// Like `+=`, but several threads may call it at once.
  void add_atomically(const SampleCounts& more) {
    for (const auto member : kMembers) {
      if (more.*member != 0) std::atomic_ref(this->*member) += more.*member;
    }
  }
};

}  // namespace feedline
