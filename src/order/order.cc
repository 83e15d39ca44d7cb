#include "order/order.h"

#include <algorithm>

#include "core/fail.h"
#include "core/geometry.h"
#include "core/hash.h"
#include "core/permutation.h"
#include "order/bucket_steps.h"
#include "order/streams/stream_position.h"

namespace feedline {
namespace {

int64_t steps_in(const Sharding& sharding, int64_t positions) {
  const int64_t per_step = sharding.batch_size * sharding.world.size;
  return sharding.last == Last::kDrop ? positions / per_step : divide_up(positions, per_step);
}

// Returns how many of the `left` remaining positions the next step takes. If the last step would
// leave a rank without a sample, the last two steps split what remains.
int64_t step_size(const Sharding& sharding, int64_t left) {
  const int64_t ranks = sharding.world.size;
  const int64_t per_step = sharding.batch_size * ranks;
  const bool splits_tail = sharding.last == Last::kPartial && left > per_step &&
                           left < per_step + ranks && left >= 2 * ranks;
  return splits_tail ? left / (2 * ranks) * ranks : std::min(left, per_step);
}

}  // namespace

Order::Order(int64_t size, bool shuffle, int64_t seed, int64_t epoch) : size_(size) {
  if (!shuffle) return;
  lookup_ = [permutation = shuffled(size, seed, epoch)](int64_t position) {
    return permutation[position];
  };
}

Order::Order(const Indices& indices, int64_t source_size)
    : size_(std::ssize(*indices)),
      lookup_([indices](int64_t position) { return (*indices)[position]; }),
      fingerprint_(hash(*indices)) {
  for (const int64_t index : *indices) {
    if (index < 0 || index >= source_size) {
      fail<ConfigError>("Loader: the sampler's indices must be from 0 to {}, got {}",
                        source_size - 1, index);
    }
  }
}

Order::Order(const FittedSampler& sampling, int64_t seed, int64_t epoch)
    : size_(sampling.size),
      lookup_(sampling.order(seed, epoch)),
      fingerprint_(sampling.fingerprint),
      batching_(sampling.batching),
      sampler_seed_(seed) {}

Progress Progress::next_epoch() const {
  Progress next(epoch + 1);
  if (stream && stream->spans_epochs) next.stream = stream;
  return next;
}

int64_t Sharding::steps(const Order& order) const {
  if (order.batching().buckets.empty()) return steps_in(*this, order.size());
  return BucketSteps(*this, order).count();
}

std::optional<BatchSlice> Sharding::slice_at(const Progress& progress, const Order& order) const {
  if (!order.batching().buckets.empty()) {
    return BucketSteps(*this, order).slice_at(progress);
  }
  const int64_t left = order.size() - progress.position;
  if (left <= 0 || steps_in(*this, left) == 0) return std::nullopt;
  const int64_t taken = step_size(*this, left);
  const int64_t each = taken / world.size;
  const int64_t spare = taken % world.size;  // The first ranks get one more.
  const bool round_robin = order.batching().round_robin;

  BatchSlice slice;
  slice.before = progress;
  slice.after = steps_in(*this, left) == 1 ? Progress(progress.epoch + 1)
                                           : Progress(progress.epoch, progress.position + taken);
  slice.first_position =
      progress.position +
      (round_robin ? world.rank : world.rank * each + std::min<int64_t>(world.rank, spare));
  slice.stride = round_robin ? world.size : 1;
  slice.samples = each + (world.rank < spare ? 1 : 0);
  slice.first_padding_position = order.size() + world.rank * batch_size;
  slice.padding = std::max<int64_t>((last == Last::kPad ? batch_size : 1) - slice.samples, 0);
  slice.full_size = batch_size;
  slice.pool = {0, order.size()};
  return slice;
}

bool Sharding::pads(const Progress& progress, const Order& order) const {
  if (!order.batching().buckets.empty()) return BucketSteps(*this, order).pads(progress);
  const int64_t left = order.size() - progress.position;
  return left < steps_in(*this, left) * world.size * (last == Last::kPad ? batch_size : 1);
}

}  // namespace feedline
