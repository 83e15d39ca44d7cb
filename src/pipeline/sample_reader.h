#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_set>

#include "pipeline/cache_plan.h"
#include "store/sample_cache.h"

namespace feedline {

/// Gets samples from the cache or else the source, and fills the cache. Any thread may use it.
class SampleReader {
 public:
  struct Fetched {
    PartialSample sample;
    bool is_hit = false;
    int64_t bytes = 0;
    /// Set if it is yet to be kept.
    std::optional<uint64_t> stamp = std::nullopt;
  };

  SampleReader(Pipeline pipeline, std::optional<CachePlan> plan);
  SampleReader(const SampleReader&) = delete;
  SampleReader& operator=(const SampleReader&) = delete;

  /// The part that may wait for storage. It computes nothing.
  Fetched fetch(int64_t index, bool may_keep) const;
  /// The rest. The result counts the steps of the pipeline's segments that are done.
  PartialSample take_up(Fetched fetched, int64_t index, Backend& backend) const;

  bool has_cache() const { return tiers_ != nullptr; }
  std::vector<std::string> problems() const;

 private:
  class Turn;

  /// Nothing for a sample that must not be kept.
  std::optional<uint64_t> stamp_to_keep(int64_t index) const;
  bool read_whole(LazySample& sample) const;
  std::optional<LazySample> after_steps(const PartialSample& raw, int64_t index,
                                        Backend& backend) const;

  Pipeline pipeline_;
  std::optional<CachePlan> plan_;
  std::unique_ptr<SampleCache> tiers_;

  mutable std::mutex turns_mutex_;
  mutable std::condition_variable turn_ended_;
  mutable std::unordered_set<int64_t> being_read_;
};

}  // namespace feedline
