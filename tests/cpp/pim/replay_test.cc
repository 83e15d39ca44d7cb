#include "executors/pim/report/replay.h"

#include <gtest/gtest.h>

#include <array>

#include "pim/small_tasks.h"

namespace feedline::test {
namespace {

constexpr int kDpus = 8;

// Some tasks use one program twice running, and some come back to it after another.
std::vector<pim::Pass> mixed_passes(int number, uint32_t bytes) {
  std::vector passes{add_pass(bytes, 1)};
  if (number % 3 > 0)
    passes.push_back(add_pass(bytes, 2, number % 2 ? "test_add" : "test_add_again"));
  if (number % 3 > 1) passes.push_back(add_pass(bytes, 3));
  return passes;
}

auto counts_of(const pim::Transfers& transfers) {
  return std::array{transfers.count, transfers.useful_bytes, transfers.padded_bytes,
                    transfers.bus_bytes, transfers.length_bytes};
}

void expect_close(int64_t replayed, int64_t simulated) {
  EXPECT_NEAR(static_cast<double>(replayed) / static_cast<double>(simulated), 1, 0.03);
}

TEST(PimReplay, AgreesWithASimulatedRankOnALaterEpoch) {
  Workload workload(40, mixed_passes, 32768);
  std::vector<pim::Recording> recordings;
  recordings.reserve(workload.tasks.size());
  for (const pim::Task& task : workload.tasks) {
    recordings.push_back(pim::record(task).value_or(pim::Recording{}));
  }
  EXPECT_EQ(workload.outputs, workload.expected);

  pim::Runtime runtime({.dpus = kDpus, .simulate = true});
  const auto replay = pim::make_replay(kDpus, {});
  std::array<pim::Work, 2> simulated;
  std::array<pim::Work, 2> replayed;
  for (size_t epoch = 0; epoch < 2; ++epoch) {
    if (epoch == 1) workload.tasks.resize(17);  // A part, which is no longer spread evenly.
    runtime.run(workload.tasks);
    for (auto& output : workload.outputs) output.clear();
    for (size_t n = 0; n < workload.tasks.size(); ++n)
      replay->add(workload.tasks[n], recordings[n]);
    replay->run();
    for (size_t n = 0; n < workload.tasks.size(); ++n) {
      EXPECT_EQ(workload.outputs[n], workload.expected[n]);
    }
    simulated[epoch] = runtime.statistics().work;
    replayed[epoch] = replay->statistics().work;
  }

  EXPECT_EQ(replay->statistics().resident_hits, 17);
  EXPECT_EQ(replayed[1].traffic.launches, simulated[1].traffic.launches);
  EXPECT_EQ(counts_of(replayed[1].traffic.to_dpus), counts_of(simulated[1].traffic.to_dpus));
  EXPECT_EQ(counts_of(replayed[1].traffic.from_dpus), counts_of(simulated[1].traffic.from_dpus));
  const auto busy = [](const auto& work) {
    return work[1].counters.cycles - work[0].counters.cycles;
  };
  const auto occupied = [](const auto& work) {
    return work[1].occupied_cycles - work[0].occupied_cycles;
  };
  expect_close(busy(replayed), busy(simulated));
  expect_close(occupied(replayed), occupied(simulated));
  EXPECT_GT(occupied(simulated), busy(simulated) * 3 / 2);
}

TEST(PimReplay, DoesNotRecordATaskThatFaults) {
  std::vector<uint8_t> output;
  EXPECT_FALSE(pim::record(task_of(std::vector<uint8_t>(8), {add_pass(8, 255)}, output)));
}

}  // namespace
}  // namespace feedline::test
