#pragma once

#include "engine/order.h"

namespace feedline {

/// Cuts an order that has buckets into steps. Each bucket is a queue, and in a step one rank after
/// another takes a batch from the front of one. So a counter for each bucket tells exactly what is
/// left, at whatever batch size and world size the rest was taken.
class BucketSteps {
 public:
  BucketSteps(const Sharding& sharding, const Batching& batching)
      : sharding_(sharding), buckets_(batching.buckets), seed_(batching.mixing_seed) {}

  int64_t count() const;
  std::optional<Share> share_at(const Progress& progress) const;
  /// How many samples are in buckets that give no batch at all.
  int64_t never_delivered() const;

 private:
  int64_t full_size(size_t bucket) const;
  /// The batches that each bucket has left.
  std::vector<int64_t> batches_after(const Progress& progress) const;
  int64_t steps_in(int64_t batches) const;
  size_t next_bucket(Cursor at, const std::vector<int64_t>& batches, int64_t total) const;

  Sharding sharding_;
  const std::vector<Bucket>& buckets_;
  std::optional<int64_t> seed_;
};

}  // namespace feedline
