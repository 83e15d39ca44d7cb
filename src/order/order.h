#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <vector>

#include "feedline/loader.h"
#include "order/samplers/algorithm.h"

namespace feedline {

/// One epoch's global order: the sample at each position.
class Order {
 public:
  using Indices = std::shared_ptr<const std::vector<int64_t>>;

  /// Makes an order over a whole source, shuffled or not.
  Order(int64_t size, bool shuffle, int64_t seed, int64_t epoch);
  /// Makes an order from a list. Throws ConfigError for an index outside the source.
  Order(const Indices& indices, int64_t source_size);
  /// Makes a built-in sampler's order for one epoch.
  Order(const FittedSampler& sampling, int64_t seed, int64_t epoch);

  int64_t size() const { return size_; }
  int64_t operator[](int64_t position) const { return lookup_ ? lookup_(position) : position; }
  /// Returns a hash that is equal for the orders of equal samplers, and 0 without a sampler.
  uint64_t fingerprint() const { return fingerprint_; }
  const Batching& batching() const { return batching_; }
  /// Returns the seed of a built-in sampler's order, which also mixes its buckets.
  int64_t sampler_seed() const { return sampler_seed_; }

 private:
  int64_t size_;
  SampleAt lookup_;
  uint64_t fingerprint_ = 0;
  Batching batching_;
  int64_t sampler_seed_ = 0;
};

/// One process's rank in a distributed job, and the number of ranks.
struct World {
  int rank = 0;
  int size = 1;

  auto operator<=>(const World&) const = default;
};

/// A position in the endless sequence of epochs.
struct Cursor {
  int64_t epoch = 0;
  int64_t position = 0;

  bool operator==(const Cursor&) const = default;
};

struct StreamPosition;

/// How far a loader has come. `position` counts what all ranks have delivered of `epoch`.
struct Progress : Cursor {
  Progress(int64_t epoch = 0, int64_t position = 0) : Cursor{epoch, position} {}

  /// The number delivered from each of the order's buckets. It is empty at the start of an epoch.
  std::vector<int64_t> by_bucket;
  /// How far this rank has come in a stream. Null stands for the start of the pass that has the
  /// epoch's number.
  std::shared_ptr<const StreamPosition> stream;

  /// Returns where the next epoch starts if this one ends here.
  Progress next_epoch() const;
  bool operator==(const Progress&) const = default;
};

/// The positions that make up one rank's batch in one training step.
struct BatchSlice {
  /// The loader's progress before and after this step.
  Progress before;
  Progress after;
  int64_t first_position = 0;
  /// The distance from one sample's position to the next one's.
  int64_t stride = 1;
  int64_t samples = 0;
  /// The padding follows the samples. Its positions lie past the epoch's end.
  int64_t first_padding_position = 0;
  int64_t padding = 0;
  /// The size of a complete batch.
  int64_t full_size = 0;
  /// The positions that padding and substitutes are drawn from: the batch's bucket, or else the
  /// whole epoch.
  PositionRange pool;

  /// Returns the position whose sample is used at `position`. Padding positions wrap into `pool`.
  int64_t wrap(int64_t position) const { return pool.first + (position - pool.first) % pool.size; }
};

/// Cuts an epoch into training steps, and each step into the ranks' batches.
struct Sharding {
  int64_t batch_size;
  Last last;
  World world;

  /// Returns the number of steps in a whole epoch.
  int64_t steps(const Order& order) const;
  /// Returns this rank's batch in the step after `progress`, or nothing if the epoch has ended.
  std::optional<BatchSlice> slice_at(const Progress& progress, const Order& order) const;
  /// Returns whether any rank gets padding in the rest of the epoch.
  bool pads(const Progress& progress, const Order& order) const;
};

}  // namespace feedline
