// The runtime when DPUs fail, and when its caller abandons tasks or destroys it.

#include <sys/wait.h>

#include <latch>

#include "core/threads/interrupt.h"
#include "executors/pim/host/runtime.h"
#include "pim/small_tasks.h"
#include "support.h"

namespace feedline::test {
namespace {

using namespace pim;

RuntimeOptions failing(int dpus, FailureInjector inject) {
  return {.dpus = dpus, .simulate = true, .inject = std::move(inject)};
}

TEST(PimRecovery, ADpuThatFaultsOnceLosesItsInputsAndIsKept) {
  // The first epoch has launches 0 and 1.
  Runtime runtime(failing(4, [](int, int dpu, int64_t launch) {
    return dpu == 2 && launch == 2 ? Failure::kFault : Failure::kNone;
  }));
  Workload workload(40);
  for (int epoch = 0; epoch < 3; ++epoch) ASSERT_TRUE(workload.runs_on(runtime));
  const Statistics statistics = runtime.statistics();
  EXPECT_EQ(statistics.faults, 1);
  EXPECT_GT(statistics.retries, 0);
  EXPECT_EQ(statistics.dpus, 4);
  EXPECT_EQ(statistics.resident_bytes, workload.input_bytes);
}

TEST(PimRecovery, ADpuThatKeepsFaultingIsRetired) {
  Runtime runtime(failing(4, [](int, int dpu, int64_t launch) {
    return dpu == 1 && launch >= 2 ? Failure::kFault : Failure::kNone;
  }));
  Workload workload(40);
  for (int epoch = 0; epoch < 3; ++epoch) ASSERT_TRUE(workload.runs_on(runtime));
  EXPECT_EQ(runtime.statistics().faults, 1);
  EXPECT_EQ(runtime.statistics().retired_dpus, 1);
  EXPECT_EQ(runtime.statistics().resident_bytes, workload.input_bytes);
}

TEST(PimRecovery, ADeadRankLosesNoTask) {
  for (const int fatal_launch : {0, 1, 2}) {
    Runtime runtime(failing(68, [&](int rank, int, int64_t launch) {
      return rank == 0 && launch == fatal_launch ? Failure::kDeadRank : Failure::kNone;
    }));
    Workload workload(200);
    for (int epoch = 0; epoch < 2; ++epoch) ASSERT_TRUE(workload.runs_on(runtime));
    EXPECT_EQ(runtime.statistics().dpus, 4);
    EXPECT_EQ(runtime.statistics().ranks, 1);
  }
}

TEST(PimRecovery, WithNothingLeftEveryTaskIsHandedBack) {
  for (const Failure failure : {Failure::kFault, Failure::kDeadRank}) {
    Runtime runtime(failing(3, [&](int, int, int64_t) { return failure; }));
    Workload workload(5);
    for (int epoch = 0; epoch < 2; ++epoch) ASSERT_TRUE(workload.runs_on(runtime, {0, 1, 2, 3, 4}));
    EXPECT_NE(workload.outcomes[0].reason.find("no DPU is left"), std::string::npos);
  }
}

TEST(PimRecovery, ATaskThatFaultsIsRefusedAndHarmsNoOther) {
  for (const int dpus : {1, 4}) {
    Runtime runtime(failing(dpus, nullptr));
    Workload workload(24, [](int number, uint32_t bytes) {
      return std::vector{add_pass(bytes, number == 7 ? 255 : number)};
    });
    ASSERT_TRUE(workload.runs_on(runtime, {7}));
    EXPECT_NE(workload.outcomes[7].reason.find("a call of halt"), std::string::npos);
    const int64_t faults = runtime.statistics().faults;
    ASSERT_TRUE(workload.runs_on(runtime, {7}));
    EXPECT_EQ(runtime.statistics().faults, faults);
    EXPECT_EQ(runtime.statistics().dpus, dpus);
  }
}

TEST(PimRecovery, RandomFaultsNeverGiveAWrongOutput) {
  for (int seed = 0; seed < 6 * effort(); ++seed) {
    RuntimeOptions options =
        failing(seed % 2 == 0 ? 6 : 67, [seed](int rank, int dpu, int64_t launch) {
          Dice dice(static_cast<int>(((launch * 64 + dpu) * 2 + rank) * 1000 + seed));
          if (dice.one_in(5000)) return Failure::kDeadRank;
          return dice.one_in(20) ? Failure::kFault : Failure::kNone;
        });
    options.limits = {.mram_bytes = 60000, .work_bytes = 24000, .longest_round = 3};
    Runtime runtime(options);
    Workload workload(100, [](int, uint32_t bytes) {
      return std::vector{add_pass(bytes, 1), add_pass(bytes, 2, "test_add_again")};
    });
    for (int epoch = 0; epoch < 3; ++epoch) {
      const std::vector<Outcome> outcomes = runtime.run(workload.tasks);
      for (size_t number = 0; number < outcomes.size(); ++number) {
        const auto output = std::exchange(workload.outputs[number], {});
        ASSERT_TRUE(outcomes[number].done ? output == workload.expected[number] : output.empty())
            << "seed " << seed << ", task " << number;
      }
    }
    const Statistics statistics = runtime.statistics();
    EXPECT_GT(statistics.faults + statistics.retired_dpus, 0);
    EXPECT_EQ(statistics.tasks_done + statistics.tasks_rejected, 300);
  }
}

/// A runtime whose tasks would take hours to simulate.
class PimLeaving : public testing::Test {
 protected:
  PimLeaving() {
    runtime_ = std::make_unique<Runtime>(failing(64, [this](int, int dpu, int64_t launch) {
      if (dpu == 0 && launch == 0) launched_.count_down();
      return Failure::kNone;
    }));
  }

  static Task endless() {
    return {.passes = {{.program = "test_endless"}},
            .read_output = [](std::span<const uint8_t>) { ADD_FAILURE(); }};
  }

  std::latch launched_{1};
  std::unique_ptr<Runtime> runtime_;
};

TEST_F(PimLeaving, DestructionStopsTheSimulationAndFinishesEveryTask) {
  std::atomic<int> undone = 0;
  const auto finished = [&](const Outcome& outcome) { undone += outcome.done ? 0 : 1; };
  for (int count = 0; count < 3000; ++count) runtime_->submit(endless(), finished);
  launched_.wait();
  runtime_.reset();
  EXPECT_EQ(undone, 3000);
}

TEST_F(PimLeaving, RunAnswersAnInterrupt) {
  const InterruptScope scope([&] {
    if (launched_.try_wait()) throw std::logic_error("interrupted");
  });
  EXPECT_THROW(runtime_->run(std::vector(200, endless())), std::logic_error);
}

TEST_F(PimLeaving, AForkedChildDoesNotWaitForIt) {
  runtime_->submit(endless(), nullptr);
  runtime_->flush(INT64_MAX);
  launched_.wait();
  const pid_t child = fork();
  if (child == 0) {
    // A sanitizer's allocator may have been locked at the fork, so this allocates nothing.
    std::destroy_at(runtime_.get());
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace feedline::test
