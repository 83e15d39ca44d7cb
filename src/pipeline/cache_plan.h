#pragma once

#include <optional>
#include <string>
#include <vector>

#include "feedline/loader.h"
#include "order/order.h"
#include "pipeline/pipeline.h"

namespace feedline {

/// Decides what a Cache keeps of one pipeline, and which other loaders may use that.
struct CachePlan {
  /// Throws ConfigError if `cache.after` does not suit the pipeline, if nothing may be kept, or if
  /// the cache has a name and Python code whose results it keeps has no version.
  CachePlan(const Cache& cache, const Pipeline& pipeline);

  /// Returns what the cache keeps of a sample that has just been read. That is `raw` itself if
  /// computing the steps' result now could change a batch.
  PartialSample apply(const Pipeline& pipeline, PartialSample raw, int64_t index, Backend& backend,
                      const StepOptions& options = {}) const;
  /// Returns one line for `explain`.
  std::string describe() const;
  /// Returns a warning if the cache is private although the user probably expects otherwise.
  std::optional<std::string> warning(World world) const;

  int64_t memory;
  int64_t disk;
  /// The steps whose result is cached. They are the first of the pipeline's `steps`.
  std::vector<Op> steps;
  /// Whether a later step crops audio.
  bool is_cropped_later = false;
  /// A key that is equal for loaders that cache the same results of equal sources. It is empty if
  /// the cache is private to one loader.
  std::optional<uint64_t> key;
  /// The cause and the remedy, if the cache is private.
  std::string why_private;
  /// Whether the cache has a name, by which the user vouches for samples that have no stamp.
  bool is_named;
  /// Whether it is one of the profiler's, which keep impure samples too, only to time them.
  bool is_for_timing;
};

}  // namespace feedline
