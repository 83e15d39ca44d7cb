#include "executors/pim/host/runtime.h"

#include <future>
#include <latch>
#include <numeric>
#include <thread>

#include "pim/small_tasks.h"
#include "pim_support.h"
#include "support.h"

namespace feedline::test {
namespace {

using namespace pim;

RuntimeOptions simulated(int dpus, DispatchLimits limits = {}) {
  return {.dpus = dpus, .simulate = true, .limits = limits};
}

int64_t bytes_sent(const Runtime& runtime) {
  return runtime.statistics().work.traffic.to_dpus.padded_bytes;
}

TEST(PimRuntime, RandomTasksInCrampedMemoryAreRight) {
  for (int seed = 0; seed < 20 * effort(); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Workload workload(dice.between(1, 120), [&](int, uint32_t bytes) {
      std::vector<Pass> passes;
      for (int count = dice.between(1, 5); count > 0; --count) {
        if (dice.one_in(3)) bytes = 8 * dice.between(1, static_cast<int>(bytes / 8));
        passes.push_back(
            add_pass(bytes, dice.between(0, 254), dice.pick({"test_add", "test_add_again"})));
        passes.back().parameters.resize(dice.between(8, 40));
      }
      return passes;
    });
    for (Task& task : workload.tasks) {
      if (dice.one_in(4)) task.resident_key.reset();
      task.sequence = dice.between(0, 3);
    }
    Runtime runtime(simulated(dice.pick({1, 2, 5, 66}), {.mram_bytes = dice.between(48000, 90000),
                                                         .work_bytes = dice.pick({21000, 30000}),
                                                         .longest_round = dice.between(1, 20)}));
    for (int epoch = 0; epoch < 3; ++epoch) ASSERT_TRUE(workload.runs_on(runtime));
  }
}

TEST(PimRuntime, ResidentInputsAreSentOnce) {
  // The parameters are about as long as a crop's.
  Workload workload(
      600,
      [](int number, uint32_t bytes) {
        Pass pass = add_pass(std::min(bytes, 256U), number % 200);
        pass.parameters.resize(200);
        return std::vector{pass};
      },
      16384);
  Runtime runtime(simulated(64));
  ASSERT_TRUE(workload.runs_on(runtime));
  EXPECT_EQ(runtime.statistics().resident_bytes, workload.input_bytes);
  EXPECT_LE(bytes_sent(runtime), 1.25 * workload.input_bytes);

  // Later epochs come in other orders and in rounds of any size, which load the DPUs unevenly.
  Dice dice(0);
  for (const int round_size : {1, 7, 64, 600}) {
    std::vector<Task> tasks;
    for (int count = 0; count < round_size; ++count) {
      tasks.push_back(workload.tasks[dice.between(0, 599)]);
      tasks.back().write_input = [](std::span<uint8_t>) { ADD_FAILURE() << "it is resident"; };
    }
    const Statistics before = runtime.statistics();
    runtime.run(tasks);
    const Statistics after = runtime.statistics();
    EXPECT_EQ(after.resident_hits - before.resident_hits, round_size);
    // Up to 512 bytes a round tell the DPUs how many jobs they have.
    EXPECT_LT(bytes_sent(runtime) - before.work.traffic.to_dpus.padded_bytes,
              330 * round_size + 512);
    EXPECT_EQ(after.work.traffic.program_loads.count, before.work.traffic.program_loads.count);
  }
}

TEST(PimRuntime, MramIsFilledWithoutGapsAndTheRestIsStreamed) {
  Runtime runtime(simulated(4, {.mram_bytes = 100000, .work_bytes = 20000}));
  Workload workload(400);
  ASSERT_TRUE(workload.runs_on(runtime));
  const Statistics first = runtime.statistics();
  EXPECT_LE(first.resident_bytes, 4 * 80000);
  EXPECT_GE(first.resident_bytes, 4 * 77000);
  ASSERT_TRUE(workload.runs_on(runtime));
  EXPECT_EQ(runtime.statistics().resident_hits, first.resident_inputs);
  EXPECT_EQ(runtime.statistics().resident_bytes, first.resident_bytes);
}

TEST(PimRuntime, TasksOfOneRoundShareAnInput) {
  Workload workload(1);
  std::vector<std::vector<uint8_t>> outputs(3);
  std::vector<Task> tasks(3, workload.tasks[0]);
  for (int number = 0; number < 3; ++number) {
    tasks[number].read_output = task_of({}, {}, outputs[number]).read_output;
  }
  tasks[2].input_bytes += 8;  // So it is another input, whatever its key says.
  Runtime runtime(simulated(4));
  runtime.run(tasks);
  EXPECT_EQ(outputs, std::vector(3, workload.expected[0]));
  EXPECT_EQ(runtime.statistics().resident_hits, 1);
  EXPECT_EQ(runtime.statistics().resident_inputs, 1);
}

TEST(PimRuntime, SpreadsByPredictedCost) {
  for (const bool resident : {false, true}) {
    Workload workload(128, nullptr, 65536);
    for (Task& task : workload.tasks) {
      if (!resident) task.resident_key.reset();
    }
    Runtime runtime(simulated(16));
    for (int epoch = 0; epoch < 2; ++epoch) ASSERT_TRUE(workload.runs_on(runtime));
    EXPECT_GT(runtime.statistics().work.balance(), 0.95) << resident;
    EXPECT_LT(runtime.statistics().work.balance(), 1);
  }
}

TEST(PimRuntime, LoadsEachProgramOnceARound) {
  Workload workload(30, [](int number, uint32_t bytes) {
    const Pass first = add_pass(bytes, 1, "test_add_again");
    const Pass second = add_pass(bytes, 2);
    // Most want only the second program, which must still wait for the first.
    return number % 10 == 0 ? std::vector{first, first, second} : std::vector{second};
  });
  for (Task& task : workload.tasks) task.resident_key.reset();
  Runtime runtime(simulated(4));
  ASSERT_TRUE(workload.runs_on(runtime));
  const Work work = runtime.statistics().work;
  EXPECT_EQ(work.rounds, 1);
  EXPECT_EQ(work.traffic.program_loads.count, 2);
  EXPECT_EQ(work.traffic.launches, 2);
  EXPECT_EQ(work.traffic.from_dpus.useful_bytes, workload.input_bytes);
}

TEST(PimRuntime, WaitsForAFullRoundAndRunsTheOldestFirst) {
  Workload workload(6);
  std::vector<int> order;
  std::latch finished(6);
  Runtime runtime(simulated(1, {.full_round = 6, .longest_round = 2}));
  for (const int number : {4, 1, 5, 0, 3, 2}) {
    workload.tasks[number].sequence = number;
    runtime.submit(workload.tasks[number], [&, number](const Outcome&) {
      order.push_back(number);
      finished.count_down();
    });
  }
  finished.wait();
  EXPECT_EQ(order, (std::vector{0, 1, 2, 3, 4, 5}));
  EXPECT_EQ(runtime.statistics().work.rounds, 3);
}

TEST(PimRuntime, RanksOverlap) {
  std::latch both_launching(2);
  RuntimeOptions options = simulated(128);
  options.inject = [&](int, int dpu, int64_t launch) {
    if (dpu == 0 && launch == 0) both_launching.arrive_and_wait();
    return Failure::kNone;
  };
  Runtime runtime(options);
  EXPECT_TRUE(Workload(128).runs_on(runtime));
}

TEST(PimRuntime, ManyThreadsMaySubmit) {
  Runtime runtime(simulated(70));
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int thread = 0; thread < 4; ++thread) {
      threads.emplace_back([&] {
        Workload workload(50);
        for (int epoch = 0; epoch < 5; ++epoch) EXPECT_TRUE(workload.runs_on(runtime));
      });
    }
  }
  EXPECT_EQ(runtime.statistics().tasks_done, 1000);
  EXPECT_EQ(runtime.statistics().resident_inputs, 50);
}

TEST(PimRuntime, RefusesWhatItCannotRunAndGoesOn) {
  Workload workload(12);
  workload.tasks[1].passes[0].scratch_bytes = kMramBytes;
  workload.tasks[2].passes[0].scratch_bytes = kMramBytes - 65536;
  workload.tasks[3].write_input = [](std::span<uint8_t>) { throw DataError("unreadable"); };
  workload.tasks[4].read_output = [](std::span<const uint8_t>) { throw DataError("unwanted"); };
  workload.tasks[5].abandoned = [] { return true; };
  Runtime runtime(simulated(2));
  for (int epoch = 0; epoch < 2; ++epoch) ASSERT_TRUE(workload.runs_on(runtime, {1, 3, 4, 5}));
  EXPECT_NE(workload.outcomes[1].reason.find("bytes of MRAM"), std::string::npos);
  EXPECT_EQ(workload.outcomes[3].reason, "unreadable");
  EXPECT_EQ(runtime.statistics().tasks_rejected, 6);
  EXPECT_EQ(runtime.statistics().tasks_abandoned, 2);
  EXPECT_THROW(runtime.submit({.passes = {{.program = "none"}}}, nullptr), DeviceError);
  EXPECT_THROW(runtime.submit({}, nullptr), DeviceError);
  EXPECT_THROW(Runtime(simulated(-1)), ConfigError);
}

TEST(PimRuntimeDeathTest, SaysWhenTheBuildHadNoCompiler) {
  // This runs in its own process, since a program cannot be unregistered.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto open_without_image = [] {
    const ProgramRegistration registration({.name = "uncompiled"});
    try {
      const Runtime runtime(simulated(1));
    } catch (const DeviceError& error) {
      std::fputs(error.what(), stderr);
    }
    std::_Exit(0);
  };
  EXPECT_EXIT(open_without_image(), testing::ExitedWithCode(0), "Install clang");
}

TEST(PimRuntime, MeasuresOneTask) {
  const Workload workload(1);
  const Counters counters = measure(workload.tasks[0]);
  EXPECT_EQ(counters.cycles, run_task(workload.tasks[0], Engine::kSimulated).cycles);
  EXPECT_EQ(counters.dma_bytes, 4 * workload.input_bytes + 24 * kTasklets);
}

TEST(PimLink, ExtrapolatesToThePublishedRates) {
  constexpr double kGibibyte = 1 << 30;
  constexpr int64_t kLength = 32 << 20;
  Traffic traffic;
  for (int rank = 0; rank < 32; ++rank) traffic.to_dpus.add(kLength, 64, 64, 64 * kLength);
  const auto bytes = static_cast<double>(traffic.to_dpus.padded_bytes);
  EXPECT_NEAR(bytes / link_seconds(traffic, 1).low / 1e9, 3.6, 0.01);
  EXPECT_NEAR(bytes / link_seconds(traffic, 1).high / 1e9, 1.2, 0.01);
  EXPECT_NEAR(bytes / link_seconds(traffic, 32).low / kGibibyte, 21, 0.01);
  EXPECT_NEAR(bytes / link_seconds(traffic, 40).high / kGibibyte, 9, 0.01);

  Work work{.traffic = {.launches = 20}, .occupied_cycles = int64_t{350'000'000} * 128};
  work.traffic.from_dpus.add(110'000'000, 1, 1, 110'000'000);
  EXPECT_NEAR(modelled_seconds(work, 1).low, 2 + 1 + 0.006 + 0.0001, 1e-6);
}

}  // namespace
}  // namespace feedline::test
