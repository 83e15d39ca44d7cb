#include "order/order.h"

#include <algorithm>
#include <map>

#include "core/threads/cpu_limits.h"
#include "support.h"

namespace feedline::test {
namespace {

TEST(Order, AShuffleIsAPermutation) {
  for (const int size : {1, 2, 3, 255, 256, 257, 1024, 5000}) {
    const Order order(size, true, 7, 3);
    std::vector<int> seen(size);
    for (int position = 0; position < size; ++position) ++seen.at(order[position]);
    EXPECT_EQ(std::ranges::count(seen, 1), size);
  }
}

TEST(Order, EveryPermutationIsEquallyLikely) {
  constexpr int kEach = 200;
  std::map<int64_t, int> counts;
  for (int epoch = 0; epoch < 120 * kEach; ++epoch) {
    const Order order(5, true, 0, epoch);
    ++counts[order[0] + 5 * order[1] + 25 * order[2] + 125 * order[3]];
  }
  ASSERT_EQ(counts.size(), 120);
  double chi_square = 0;
  for (const auto& [which, count] : counts) chi_square += (count - kEach) * (count - kEach);
  EXPECT_LT(chi_square / kEach, 173);  // The 99.9th percentile for 119 degrees of freedom.
}

TEST(Sharding, DeliversEachPositionOnceInEqualSteps) {
  for (int seed = 0; seed < 2000; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int length = dice.between(0, 60);
    const int batch_size = dice.between(1, 7);
    const int ranks = dice.between(1, 6);
    const Last last = dice.pick({Last::kPartial, Last::kDrop, Last::kPad});
    const Order order({.size = length,
                       .order = [](int64_t, int64_t) { return SampleAt(); },
                       .batching = {.round_robin = dice.one_in(2)}},
                      0, 0);
    std::vector<int> delivered(length);
    int64_t padding = 0;
    for (int rank = 0; rank < ranks; ++rank) {
      const Sharding sharding{batch_size, last, {rank, ranks}};
      int steps = 0;
      for (Progress progress; progress.epoch == 0; ++steps) {
        const auto slice = sharding.slice_at(progress, order);
        if (!slice) break;
        for (int i = 0; i < slice->samples; ++i)
          ++delivered.at(slice->first_position + i * slice->stride);
        EXPECT_GE(slice->samples + slice->padding, last == Last::kPartial ? 1 : batch_size);
        EXPECT_LE(slice->samples + slice->padding, batch_size);
        padding += slice->padding;
        progress = slice->after;
      }
      EXPECT_EQ(steps, sharding.steps(order));
    }
    const Sharding any_rank{batch_size, last, {0, ranks}};
    EXPECT_EQ(padding > 0, any_rank.pads({}, order));
    if (last == Last::kPartial && batch_size > 1 && length >= ranks) {
      EXPECT_EQ(padding, 0);
    }
    const int dropped = last == Last::kDrop ? length % (batch_size * ranks) : 0;
    EXPECT_EQ(std::count(delivered.begin(), delivered.end() - dropped, 1), length - dropped);
    EXPECT_EQ(std::ranges::count(delivered, 0), dropped);
  }
}

TEST(CpuQuota, IsTheTightestOfAGroupAndItsAncestors) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "0::/jobs/mine\n");
  root.write("sys/fs/cgroup/jobs/mine/cpu.max", "max 100000\n");
  EXPECT_EQ(cpu_quota(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
  root.write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  EXPECT_EQ(cpu_quota(root.path()), 2.5);
}

TEST(CpuQuota, ReadsVersionOneInAContainer) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/abc\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "300000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cpu_quota(root.path()), 3.0);
}

}  // namespace
}  // namespace feedline::test
