#include "engine/bucket_steps.h"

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

std::optional<Share> BucketSteps::share_at(const Progress& progress) const {
  std::vector<int64_t> batches = batches_after(progress);
  int64_t left = sum(batches);
  if (steps_in(left) == 0) return std::nullopt;

  const World world = sharding_.world;
  Share share{.before = progress, .after = progress};
  Progress& after = share.after;
  after.by_bucket.resize(buckets_.size());
  size_t own_bucket = 0;  // For a rank that gets nothing, that of the last one that does.
  for (int rank = 0; rank < world.size && left > 0; ++rank, --left) {
    const size_t bucket = next_bucket(after, batches, left);
    const Run run = buckets_[bucket].positions;
    int64_t& delivered = after.by_bucket[bucket];
    const int64_t taken = std::min(full_size(bucket), run.size - delivered);
    if (rank <= world.rank) own_bucket = bucket;
    if (rank == world.rank) {
      share.first_position = run.first + delivered;
      share.samples = taken;
    }
    --batches[bucket];
    delivered += taken;
    after.position += taken;
  }
  if (steps_in(left) == 0) after = Progress(progress.epoch + 1);

  share.full_size = full_size(own_bucket);
  share.peers = buckets_[own_bucket].positions;
  // Each bucket's last batch has positions of its own to pad with, and so has each idle rank.
  const int64_t end = buckets_.back().positions.first + buckets_.back().positions.size;
  const auto lane =
      static_cast<int64_t>(share.samples > 0 ? own_bucket : buckets_.size() + world.rank);
  share.first_padding_position = end + lane * sharding_.batch_size;
  const int64_t least = sharding_.last == Last::kPad ? share.full_size : 1;
  share.padding = std::max<int64_t>(least - share.samples, 0);
  return share;
}

int64_t BucketSteps::never_delivered() const {
  const std::vector<int64_t> batches = batches_after({});
  int64_t samples = 0;
  for (size_t i = 0; i < buckets_.size(); ++i) {
    if (batches[i] == 0) samples += buckets_[i].positions.size;
  }
  return samples;
}

int64_t BucketSteps::full_size(size_t bucket) const {
  return std::min(sharding_.batch_size, buckets_[bucket].batch_limit);
}

std::vector<int64_t> BucketSteps::batches_after(const Progress& progress) const {
  std::vector<int64_t> batches(buckets_.size());
  for (size_t i = 0; i < buckets_.size(); ++i) {
    const int64_t left =
        buckets_[i].positions.size - (progress.by_bucket.empty() ? 0 : progress.by_bucket[i]);
    batches[i] =
        sharding_.last == Last::kDrop ? left / full_size(i) : divide_up(left, full_size(i));
  }
  return batches;
}

int64_t BucketSteps::steps_in(int64_t batches) const {
  const int64_t ranks = sharding_.world.size;
  return sharding_.last == Last::kDrop ? batches / ranks : divide_up(batches, ranks);
}

// Every batch that is left is as likely as any other, so no bucket runs out early.
size_t BucketSteps::next_bucket(Cursor at, const std::vector<int64_t>& batches,
                                int64_t total) const {
  static const uint64_t kStream = hash("next bucket");
  int64_t chosen = seed_ ? Random(*seed_, kStream, at.epoch, at.position).below(total) : 0;
  size_t bucket = 0;
  while (chosen >= batches[bucket]) chosen -= batches[bucket++];
  return bucket;
}

}  // namespace feedline
