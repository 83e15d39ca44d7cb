#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>

#include "executors/pim/host/runtime.h"
#include "pim/small_tasks.h"

// Compile the libdpu rank again, under another name, against the fake libdpu in stand_in/.
#define FEEDLINE_UPMEM
#define open_hardware_ranks open_stand_in_ranks
#include "executors/pim/host/hardware_rank.cc"  // NOLINT(bugprone-suspicious-include)
#undef open_hardware_ranks

namespace feedline::test {
namespace {

using namespace pim;

constexpr uint32_t kInstalledDpus = 70;

struct StandInRank {
  std::unique_ptr<Rank> rank;
  std::vector<uint8_t*> prepared;
  /// As on hardware, faults last until a reset.
  std::vector<DpuFault> faults;
  /// After a fault, the other DPUs seem to run on for a few calls of dpu_status.
  int polls_until_done = 0;
};

std::vector<StandInRank> machine;
FailureInjector injector;

template <typename Call>
dpu_error_t with_rank(dpu_set_t set, Call call) {
  StandInRank& rank = machine.at(set.rank);
  EXPECT_EQ(rank.polls_until_done, 0) << "the rank is still running";
  try {
    call(rank);
    return DPU_OK;
  } catch (const DeviceError&) {
    return DPU_ERR_DRIVER;
  }
}

/// Loads the simulator's images in place of those for hardware, which this build may lack and the
/// simulator could not run.
class WithSimulatedImages final : public Rank {
 public:
  explicit WithSimulatedImages(std::unique_ptr<Rank> rank) : rank_(std::move(rank)) {}

  int size() const override { return rank_->size(); }
  void load(const Program& program) override { rank_->load({program.name, {}, program.simulated}); }
  void transfer(Direction direction, const char* symbol, int64_t offset, int64_t length,
                std::span<uint8_t* const> buffers) override {
    rank_->transfer(direction, symbol, offset, length, buffers);
  }
  LaunchResult launch() override { return rank_->launch(); }
  void reset(int dpu) override { rank_->reset(dpu); }
  void cancel() override { rank_->cancel(); }

 private:
  std::unique_ptr<Rank> rank_;
};

Statistics run_on_stand_in(FailureInjector inject) {
  injector = std::move(inject);
  Ranks ranks = open_stand_in_ranks(0);
  for (auto& rank : ranks) rank = std::make_unique<WithSimulatedImages>(std::move(rank));
  Runtime runtime(std::move(ranks), {});
  Workload workload(200);
  for (int epoch = 0; epoch < 2; ++epoch) EXPECT_TRUE(workload.runs_on(runtime));
  return runtime.statistics();
}

TEST(PimHardware, RunsTasksThroughLibdpu) {
  const Statistics statistics = run_on_stand_in(nullptr);
  EXPECT_EQ(statistics.dpus, kInstalledDpus);
  EXPECT_EQ(statistics.ranks, 2);
  EXPECT_EQ(statistics.resident_hits, 200);
  EXPECT_TRUE(machine.empty()) << "the DPUs were not freed";
}

TEST(PimHardware, FindsTheDpuThatFaultedAndSurvivesALostRank) {
  const Statistics statistics = run_on_stand_in([](int rank, int dpu, int64_t) {
    if (rank == 1) return Failure::kDeadRank;
    return dpu == 9 ? Failure::kFault : Failure::kNone;
  });
  EXPECT_EQ(statistics.dpus, 63);
}

TEST(PimHardware, ADpuThatFaultsOnceIsKept) {
  const Statistics statistics = run_on_stand_in([](int /*rank*/, int dpu, int64_t launch) {
    return dpu == 3 && launch == 0 ? Failure::kFault : Failure::kNone;
  });
  EXPECT_EQ(statistics.faults, 2);
  EXPECT_EQ(statistics.dpus, kInstalledDpus);
}

TEST(PimHardware, SaysWhatIsMissing) {
  const auto message = [](const auto& open) -> std::string {
    try {
      open();
      return "";
    } catch (const DeviceError& error) {
      return error.what();
    }
  };
  EXPECT_NE(message([] { open_stand_in_ranks(71); }).find("cannot get 71 DPUs: error 1"),
            std::string::npos);
  if (!find_program("test_add").hardware.empty()) return;
  EXPECT_NE(message([] { const Runtime runtime({}); }).find("UPMEM_HOME"), std::string::npos);
}

}  // namespace

extern "C" {

int stand_in_count(dpu_set_t set) {
  return set.rank < 0 ? static_cast<int>(machine.size()) : machine.at(set.rank).rank->size();
}

const char* dpu_error_to_string(dpu_error_t status) {
  return strdup(fmt::format("error {}", static_cast<int>(status)).c_str());
}

dpu_error_t dpu_alloc(uint32_t dpus, const char* profile, dpu_set_t* set) {
  EXPECT_STREQ(profile, "backend=hw");
  if (dpus == DPU_ALLOCATE_ALL) dpus = kInstalledDpus;
  if (dpus == 0 || dpus > kInstalledDpus) return DPU_ERR_ALLOCATION;
  for (auto& rank : open_simulated_ranks(static_cast<int>(dpus), 2, injector)) {
    const int size = rank->size();
    machine.push_back({std::move(rank), std::vector<uint8_t*>(size)});
  }
  *set = {-1, -1};
  return DPU_OK;
}

dpu_error_t dpu_free(dpu_set_t set) {
  EXPECT_EQ(set.rank, -1);
  machine.clear();
  return DPU_OK;
}

dpu_error_t dpu_load_from_memory(dpu_set_t set, uint8_t* elf, size_t bytes, void* /*program*/) {
  return with_rank(set, [&](StandInRank& rank) {
    for (const Program& program : all_programs()) {
      if (std::ranges::equal(program.simulated, std::span(elf, bytes))) rank.rank->load(program);
    }
  });
}

dpu_error_t dpu_prepare_xfer(dpu_set_t set, void* buffer) {
  machine.at(set.rank).prepared.at(set.dpu) = static_cast<uint8_t*>(buffer);
  return DPU_OK;
}

dpu_error_t dpu_push_xfer(dpu_set_t set, dpu_xfer_t way, const char* symbol, uint32_t offset,
                          size_t length, dpu_xfer_flags_t /*flags*/) {
  return with_rank(set, [&](StandInRank& rank) {
    rank.rank->transfer(way == DPU_XFER_TO_DPU ? Direction::kToDpus : Direction::kFromDpus, symbol,
                        offset, static_cast<int64_t>(length), rank.prepared);
    std::ranges::fill(rank.prepared, nullptr);
  });
}

dpu_error_t dpu_launch(dpu_set_t set, dpu_launch_policy_t /*policy*/) {
  const dpu_error_t status = with_rank(set, [](StandInRank& rank) {
    std::ranges::copy(rank.rank->launch().faults, std::back_inserter(rank.faults));
  });
  if (status != DPU_OK || machine.at(set.rank).faults.empty()) return status;
  machine.at(set.rank).polls_until_done = 3;
  return DPU_ERR_DPU_FAULT;
}

dpu_error_t dpu_reset_dpu(dpu_set_t dpu) {
  return with_rank(dpu, [&](StandInRank& rank) {
    std::erase_if(rank.faults, [&](const DpuFault& fault) { return fault.dpu == dpu.dpu; });
  });
}

dpu_error_t dpu_status(dpu_set_t set, bool* done, bool* fault) {
  StandInRank& rank = machine.at(set.rank);
  *fault = std::ranges::count(rank.faults, set.dpu, &DpuFault::dpu) != 0;
  // Only the last DPU is slow, so a caller that does not wait for each leaves the rank running.
  const bool slow = set.dpu == rank.rank->size() - 1;
  if (slow && rank.polls_until_done > 0) --rank.polls_until_done;
  *done = !slow || rank.polls_until_done == 0;
  return DPU_OK;
}

}  // extern "C"
}  // namespace feedline::test
