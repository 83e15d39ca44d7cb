#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <unordered_set>

#include "core/threads/fibers.h"
#include "ops/partial_sample.h"
#include "pipeline/cache_plan.h"
#include "pipeline/work_item.h"
#include "store/sample_cache.h"

namespace feedline {

/// Gets samples from the cache or else the source, and fills the cache. Any thread may use it.
class SampleReader {
 public:
  struct Fetched {
    PartialSample sample = {};
    bool is_hit = false;
    int64_t bytes = 0;
    /// Set if `start` is to add the sample to the cache, under this stamp.
    std::optional<uint64_t> stamp = std::nullopt;
    /// Whether the sample is still to be read.
    bool is_unread = false;
  };

  SampleReader(Pipeline pipeline, std::optional<CachePlan> plan);
  SampleReader(const SampleReader&) = delete;
  SampleReader& operator=(const SampleReader&) = delete;

  /// Reads a sample. It may wait for storage and computes nothing, so a fetcher may call it.
  /// With `leave_unread`, it looks only in the cache.
  Fetched fetch(const WorkItem& item, bool leave_unread = false) const;
  /// Returns a runner for a fetched sample. After a cache miss it first applies the steps whose
  /// result is cached, and stores that.
  SampleRunner start(Fetched fetched, const WorkItem& item, Backend& backend) const;
  /// Adds a result of `CachePlan::apply` to the cache, and returns it as a hit would.
  PartialSample store(int64_t index, uint64_t stamp, const PartialSample& sample) const;

  bool has_cache() const { return cache_ != nullptr; }
  /// Returns the number of steps whose result is cached.
  size_t cached_steps() const { return plan_ ? plan_->steps.size() : 0; }
  /// Returns what has kept the cache from working so far.
  std::vector<std::string> problems() const;

 private:
  class IndexLock;

  /// Returns nothing for a sample that must not be cached.
  std::optional<uint64_t> stamp_to_keep(int64_t index) const;
  bool read_whole(LazySample& sample) const;

  Pipeline pipeline_;
  std::optional<CachePlan> plan_;
  std::unique_ptr<SampleCache> cache_;

  mutable std::mutex locks_mutex_;
  mutable Condition unlocked_;
  mutable std::unordered_set<int64_t> being_read_;
};

}  // namespace feedline
