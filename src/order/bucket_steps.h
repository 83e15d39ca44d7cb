#pragma once

#include "order/order.h"

namespace feedline {

/// Cuts an order that has buckets into training steps. Each bucket is a queue, and in each step the
/// ranks take turns to take a batch from the front of one. A counter for each bucket therefore
/// tells exactly what is left, whatever batch size and world size the rest was taken with.
class BucketSteps {
 public:
  BucketSteps(const Sharding& sharding, const Order& order)
      : sharding_(sharding), order_(order), buckets_(order.batching().buckets) {}

  /// These three implement `Sharding::steps`, `slice_at` and `pads` for an order with buckets.
  int64_t count() const;
  std::optional<BatchSlice> slice_at(const Progress& progress) const;
  bool pads(const Progress& progress) const;

 private:
  int64_t full_size(size_t bucket) const;
  /// Returns the counts with which an epoch starts. They skip what is dropped from the front.
  Progress start_of(int64_t epoch) const;
  /// Returns how many batches `bucket` has left after `delivered` of its positions.
  int64_t batches_in(size_t bucket, int64_t delivered) const;
  std::vector<int64_t> batches_after(const Progress& progress) const;
  int64_t steps_in(int64_t batches) const;
  size_t next_bucket(Cursor at, const std::vector<int64_t>& batches, int64_t total) const;

  Sharding sharding_;
  const Order& order_;
  const std::vector<Bucket>& buckets_;
};

}  // namespace feedline
