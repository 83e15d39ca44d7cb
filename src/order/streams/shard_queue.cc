#include "order/streams/shard_queue.h"

#include "core/geometry.h"
#include "core/hash.h"
#include "core/permutation.h"

namespace feedline {
namespace {

// Repeated changes of the world size could otherwise divide one slice until its stride overflows.
constexpr int64_t kLargestStride = int64_t{1} << 32;

// Returns a rank's slice in one round of dealing out `count`, which `slice_at` gives by position.
template <typename SliceAt>
std::optional<ShardSlice> dealt(int64_t count, int64_t round, World world, SliceAt slice_at) {
  const int64_t first = round * world.size;
  const int64_t left = std::min<int64_t>(count - first, world.size);
  ShardSlice slice = slice_at(first + world.rank % left);
  const int64_t readers = divide_up(world.size - world.rank % left, left);
  const int64_t reader = world.rank / left;
  if (slice.stride > kLargestStride / readers)
    return reader == 0 ? std::optional(slice) : std::nullopt;
  slice.phase += reader * slice.stride;
  slice.stride *= readers;
  return slice;
}

}  // namespace

std::vector<ShardSlice> deal(const std::vector<ShardSlice>& slices, World world) {
  std::vector<ShardSlice> own;
  for (int64_t round = 0; round * world.size < std::ssize(slices); ++round) {
    const auto slice =
        dealt(std::ssize(slices), round, world, [&](int64_t i) { return slices[i]; });
    if (slice) own.push_back(*slice);
  }
  return own;
}

int64_t ShardOrder::slices_per_pass() const { return divide_up(part.shards, int64_t{world.size}); }

ShardSlice ShardOrder::slice(int64_t pass, int64_t number) const {
  static const uint64_t kStream = hash("shards");
  const Permutation shuffled(part.shards,
                             Random(seed.value_or(0), kStream, pass, part.first_shard));
  // Without a shuffle the ranks take turns at each set of shards. One that always had the small
  // shards would repeat them more often than the others come.
  const World turned{static_cast<int>((world.rank + (seed ? 0 : pass)) % world.size), world.size};
  const auto whole = [&](int64_t position) {
    return ShardSlice{pass, part.first_shard + (seed ? shuffled[position] : position)};
  };
  // With a shuffle they still take turns within a divided shard, where some may get no sample.
  ShardSlice slice = dealt(part.shards, number, turned, whole).value_or(ShardSlice());
  if (seed) slice.phase = (slice.phase + pass) % slice.stride;
  return slice;
}

std::optional<ShardSlice> ShardQueue::pop(const ShardOrder& order) {
  if (inherited && inherited_opened < inherited->size()) return (*inherited)[inherited_opened++];
  if (opened < order.slices_per_pass()) return order.slice(pass, opened++);
  return std::nullopt;
}

}  // namespace feedline
