#include "engine/order.h"

#include <algorithm>
#include <bit>

#include "core/fail.h"
#include "core/geometry.h"
#include "core/hash.h"

namespace feedline {
namespace {

// The finalizer of SplitMix64.
uint64_t mix(uint64_t x) {
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}

}  // namespace

// A Feistel network on very few bits favours some permutations, so it has at least 8.
Permutation::Permutation(int64_t size, Random random)
    : size_(size), half_bits_(std::max(divide_up(static_cast<int>(std::bit_width(size_)), 2), 4)) {
  for (uint64_t& key : round_keys_) key = random.bits();
}

int64_t Permutation::operator[](int64_t position) const {
  const uint64_t mask = (uint64_t{1} << half_bits_) - 1;
  uint64_t value = position;
  // The network permutes a power of two. Following its cycle back into range permutes the range.
  do {
    for (const uint64_t key : round_keys_) {
      const uint64_t low = value & mask;
      value = low << half_bits_ | ((value >> half_bits_ ^ mix(low + key)) & mask);
    }
  } while (value >= size_);
  return static_cast<int64_t>(value);
}

Order::Order(int64_t size, bool shuffle, int64_t seed, int64_t epoch) : size_(size) {
  if (shuffle) permutation_.emplace(size, Random(seed, hash("shuffle"), epoch, 0));
}

Order::Order(Indices indices, int64_t source_size)
    : size_(std::ssize(*indices)), indices_(std::move(indices)), fingerprint_(hash(*indices_)) {
  for (const int64_t index : *indices_) {
    if (index < 0 || index >= source_size) {
      fail<ConfigError>("Loader: the sampler's indices must be from 0 to {}, got {}",
                        source_size - 1, index);
    }
  }
}

int64_t Order::operator[](int64_t position) const {
  if (indices_) return (*indices_)[position];
  return permutation_ ? (*permutation_)[position] : position;
}

int64_t Sharding::steps(int64_t positions) const {
  const int64_t per_step = batch_size * world.size;
  return last == Last::kDrop ? positions / per_step : divide_up(positions, per_step);
}

std::optional<Share> Sharding::share_at(Cursor cursor, int64_t length) const {
  const int64_t left = length - cursor.position;
  if (left <= 0 || steps(left) == 0) return std::nullopt;
  const int64_t taken = std::min(left, batch_size * world.size);
  const int64_t each = taken / world.size;
  const int64_t spare = taken % world.size;  // The first ranks get one more.

  Share share;
  share.before = cursor;
  share.after = steps(left) == 1 ? Cursor{cursor.epoch + 1, 0}
                                 : Cursor{cursor.epoch, cursor.position + taken};
  share.first_position = cursor.position + world.rank * each + std::min<int64_t>(world.rank, spare);
  share.samples = each + (world.rank < spare ? 1 : 0);
  share.first_padding_position = length + world.rank * batch_size;
  share.padding = std::max<int64_t>((last == Last::kPad ? batch_size : 1) - share.samples, 0);
  return share;
}

}  // namespace feedline
