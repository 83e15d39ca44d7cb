#include "order/bucket_steps.h"

#include <algorithm>
#include <numeric>

#include "core/geometry.h"
#include "core/hash.h"

namespace feedline {
namespace {

int64_t sum(const std::vector<int64_t>& counts) {
  return std::accumulate(counts.begin(), counts.end(), int64_t{0});
}

}  // namespace

int64_t BucketSteps::count() const { return steps_in(sum(batches_after({}))); }

std::optional<BatchSlice> BucketSteps::slice_at(const Progress& progress) const {
  BatchSlice slice{.before = progress,
                   .after = progress.by_bucket.empty() ? start_of(progress.epoch) : progress};
  Progress& after = slice.after;
  std::vector<int64_t> batches = batches_after(after);
  int64_t left = sum(batches);
  if (steps_in(left) == 0) return std::nullopt;

  const World world = sharding_.world;
  int64_t turns = steps_in(left) * world.size;  // Each rank has one in each step.
  size_t own_bucket = 0;  // A rank without a batch uses the bucket of the last rank with one.
  for (int rank = 0; rank < world.size && left > 0; ++rank, --turns) {
    const size_t bucket = next_bucket(after, batches, left);
    const PositionRange run = buckets_[bucket].positions;
    int64_t& delivered = after.by_bucket[bucket];
    int64_t taken = std::min(full_size(bucket), run.size - delivered);
    // With fewer batches than turns, the last ones are made smaller, so that no rank is empty.
    const int64_t samples_left = order_.size() - after.position;
    if (sharding_.last == Last::kPartial && left < turns &&
        (turns <= int64_t{2} * world.size || samples_left - taken < turns - 1)) {
      taken = std::min(taken, divide_up(samples_left, turns));
    }
    if (rank <= world.rank) own_bucket = bucket;
    if (rank == world.rank) {
      slice.first_position = run.first + delivered;
      slice.samples = taken;
    }
    delivered += taken;
    after.position += taken;
    left -= std::exchange(batches[bucket], batches_in(bucket, delivered));
    left += batches[bucket];
  }
  if (steps_in(left) == 0) after = Progress(progress.epoch + 1);

  slice.full_size = full_size(own_bucket);
  slice.pool = buckets_[own_bucket].positions;
  // Each bucket's last batch gets its own positions for padding, and so does each idle rank.
  const int64_t end = buckets_.back().positions.first + buckets_.back().positions.size;
  const auto lane =
      static_cast<int64_t>(slice.samples > 0 ? own_bucket : buckets_.size() + world.rank);
  slice.first_padding_position = end + lane * sharding_.batch_size;
  const int64_t least = sharding_.last == Last::kPartial ? 1 : slice.full_size;
  slice.padding = std::max<int64_t>(least - slice.samples, 0);
  return slice;
}

bool BucketSteps::pads(const Progress& progress) const {
  const std::vector<int64_t> batches = batches_after(progress);
  const int64_t turns = steps_in(sum(batches)) * sharding_.world.size;
  if (sharding_.last == Last::kPartial) return order_.size() - progress.position < turns;
  for (size_t i = 0; i < buckets_.size(); ++i) {
    const int64_t delivered = progress.by_bucket.empty() ? 0 : progress.by_bucket[i];
    if (buckets_[i].positions.size - delivered < batches[i] * full_size(i)) return true;
  }
  return sum(batches) < turns;
}

// An order that is the same in every epoch would always drop the same samples: each bucket's last
// ones, and the last batches. So some epochs drop from the front instead, and in any four epochs in
// a row each of the four combinations comes once.
Progress BucketSteps::start_of(int64_t epoch) const {
  Progress start(epoch);
  start.by_bucket.resize(buckets_.size());
  if (order_.batching().mixed || sharding_.last != Last::kDrop) return start;
  const bool drops_first_samples = epoch % 2 == 1;
  const bool drops_first_batches = epoch % 4 == 1 || epoch % 4 == 2;
  int64_t to_drop = drops_first_batches ? sum(batches_after({})) % sharding_.world.size : 0;
  for (size_t i = 0; i < buckets_.size(); ++i) {
    const int64_t size = buckets_[i].positions.size;
    const int64_t samples = drops_first_samples && size > full_size(i) ? size % full_size(i) : 0;
    const int64_t batches = std::min(to_drop, batches_in(i, 0));
    to_drop -= batches;
    start.by_bucket[i] = std::min(samples + batches * full_size(i), size);
  }
  start.position = sum(start.by_bucket);
  return start;
}

// A bucket that is smaller than a batch is padded under `kDrop` too, or its samples would never be
// delivered.
int64_t BucketSteps::batches_in(size_t bucket, int64_t delivered) const {
  const int64_t size = buckets_[bucket].positions.size;
  const bool drops = sharding_.last == Last::kDrop && size >= full_size(bucket);
  return drops ? (size - delivered) / full_size(bucket)
               : divide_up(size - delivered, full_size(bucket));
}

int64_t BucketSteps::full_size(size_t bucket) const {
  return std::min(sharding_.batch_size, buckets_[bucket].batch_limit);
}

std::vector<int64_t> BucketSteps::batches_after(const Progress& progress) const {
  std::vector<int64_t> batches(buckets_.size());
  for (size_t i = 0; i < buckets_.size(); ++i) {
    batches[i] = batches_in(i, progress.by_bucket.empty() ? 0 : progress.by_bucket[i]);
  }
  return batches;
}

int64_t BucketSteps::steps_in(int64_t batches) const {
  const int64_t ranks = sharding_.world.size;
  return sharding_.last == Last::kDrop ? batches / ranks : divide_up(batches, ranks);
}

// Each remaining batch is equally likely to be next, so that no bucket runs out early.
size_t BucketSteps::next_bucket(Cursor at, const std::vector<int64_t>& batches,
                                int64_t total) const {
  static const uint64_t kStream = hash("next bucket");
  int64_t chosen = order_.batching().mixed
                       ? Random(order_.sampler_seed(), kStream, at.epoch, at.position).below(total)
                       : 0;
  size_t bucket = 0;
  while (chosen >= batches[bucket]) chosen -= batches[bucket++];
  return bucket;
}

}  // namespace feedline
