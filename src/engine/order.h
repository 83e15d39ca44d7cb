#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "feedline/loader.h"

namespace feedline {

/// A random permutation of [0, size) that takes no memory and has random access.
class Permutation {
 public:
  Permutation(int64_t size, Random random);
  int64_t operator[](int64_t position) const;

 private:
  uint64_t size_;
  int half_bits_;
  std::array<uint64_t, 8> round_keys_{};
};

/// One epoch's global order: the sample at each position.
class Order {
 public:
  using Indices = std::shared_ptr<const std::vector<int64_t>>;

  /// All of a source, shuffled or not.
  Order(int64_t size, bool shuffle, int64_t seed, int64_t epoch);
  /// A sampler's. Throws ConfigError for an index outside the source.
  Order(Indices indices, int64_t source_size);

  int64_t size() const { return size_; }
  int64_t operator[](int64_t position) const;
  /// Equal for equal samplers' orders, and 0 where there is no sampler.
  uint64_t fingerprint() const { return fingerprint_; }

 private:
  int64_t size_;
  std::optional<Permutation> permutation_;
  Indices indices_;
  uint64_t fingerprint_ = 0;
};

struct World {
  int rank = 0;
  int size = 1;

  bool operator==(const World&) const = default;
};

/// A place in the endless stream: `position` counts what all ranks have delivered of `epoch`.
struct Cursor {
  int64_t epoch = 0;
  int64_t position = 0;

  bool operator==(const Cursor&) const = default;
};

/// One rank's share of one step.
struct Share {
  Cursor before;
  Cursor after;
  int64_t first_position = 0;
  int64_t samples = 0;
  /// The padding follows the samples. Its positions lie past the epoch's end.
  int64_t first_padding_position = 0;
  int64_t padding = 0;
};

/// How an epoch is cut into steps, and each step into the ranks' batches.
struct Sharding {
  int64_t batch_size;
  Last last;
  World world;

  /// How many steps `positions` make.
  int64_t steps(int64_t positions) const;
  /// The step at `cursor`, or nothing if an epoch of `length` positions has none left.
  std::optional<Share> share_at(Cursor cursor, int64_t length) const;
};

}  // namespace feedline
