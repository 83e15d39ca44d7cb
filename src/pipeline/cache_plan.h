#pragma once

#include <optional>
#include <string>
#include <vector>

#include "feedline/loader.h"
#include "order/order.h"
#include "pipeline/pipeline.h"

namespace feedline {

/// What a Cache keeps of one pipeline, and for whom.
struct CachePlan {
  /// Throws ConfigError if `cache.after` does not suit the pipeline, if nothing may be kept, or if
  /// the cache has a name and Python code whose results it keeps has no version.
  CachePlan(const Cache& cache, const Pipeline& pipeline);

  /// One line for `explain`.
  std::string describe() const;
  /// If the user has reason to expect that it is shared or lasts, and it does not.
  std::optional<std::string> warning(World world) const;

  int64_t memory;
  int64_t disk;
  /// The first steps that the pipeline has yet to apply.
  std::vector<Op> steps;
  /// Whether a later step crops audio.
  bool is_cropped_later = false;
  /// Equal for loaders that keep the same results of equal sources. Nothing if the cache serves
  /// one loader alone.
  std::optional<uint64_t> subject;
  /// The cause and the remedy, if there is no subject.
  std::string why_private;
  /// Whether the user has vouched for samples that have no stamp.
  bool is_named;
  /// Whether it is one of the profiler's, which keep impure samples too, only to time them.
  bool is_for_timing;
};

}  // namespace feedline
