#pragma once

#include "order/order.h"

namespace feedline {

/// Cuts an order that has buckets into steps. Each bucket is a queue, and in a step one rank after
/// another takes a batch from the front of one. So a counter for each bucket tells exactly what is
/// left, at whatever batch size and world size the rest was taken.
class BucketSteps {
 public:
  BucketSteps(const Sharding& sharding, const Order& order)
      : sharding_(sharding), order_(order), buckets_(order.batching().buckets) {}

  int64_t count() const;
  std::optional<BatchSlice> slice_at(const Progress& progress) const;
  bool pads(const Progress& progress) const;

 private:
  int64_t full_size(size_t bucket) const;
  /// The counts with which an epoch starts. They pass over what is dropped from the front.
  Progress start_of(int64_t epoch) const;
  /// The batches that `bucket` has left once `delivered` of its positions are gone.
  int64_t batches_in(size_t bucket, int64_t delivered) const;
  std::vector<int64_t> batches_after(const Progress& progress) const;
  int64_t steps_in(int64_t batches) const;
  size_t next_bucket(Cursor at, const std::vector<int64_t>& batches, int64_t total) const;

  Sharding sharding_;
  const Order& order_;
  const std::vector<Bucket>& buckets_;
};

}  // namespace feedline
