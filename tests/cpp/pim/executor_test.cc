// DPUs as a loader uses them, which is through the loaded module.

#include <set>

#include "executors/pim/host/self_check.h"
#include "executors/pim/pim_executor.h"
#include "feedline/feedline.h"
#include "support.h"

namespace feedline::test {
namespace {

using namespace pim;

/// Two ranks. One DPU keeps faulting, one rank dies, and with "all" the other does too.
class FailingDpus final : public Place {
 public:
  explicit FailingDpus(const Args& spec) : spec_(spec.values()), all_die_(spec.boolean("all")) {}

  Value spec() const override { return spec_; }
  std::string_view name() const override { return "FailingDpus"; }
  std::shared_ptr<Executor> open() const {
    const auto inject = [all_die = all_die_](int rank, int dpu, int64_t launch) {
      if (launch >= 2 + rank && (rank == 0 || all_die)) return Failure::kDeadRank;
      return rank == 1 && dpu == 1 && launch >= 1 ? Failure::kFault : Failure::kNone;
    };
    return open_executor({.dpus = kDpusPerRank + 4, .simulate = true, .inject = inject});
  }

 private:
  Value spec_;
  bool all_die_;
};

const ExecutorRegistration kRegistration({
    .name = "FailingDpus",
    .read_place = [](const Args& spec) -> PlacePtr { return std::make_shared<FailingDpus>(spec); },
    .open =
        [](const ExecutorOptions& options) {
          return static_cast<const FailingDpus&>(*options.place).open();
        },
});

// Compares some epochs with the CPU's, and returns the statistics.
Value run_on(const Value& place) {
  const TemporaryFolder folder;
  Dice dice(0);
  for (int i = 0; i < 70; ++i) {
    folder.write("a/" + std::to_string(i) + ".jpg", jpeg::encode(random_image(dice, {20, 24}, 3)));
  }
  const std::vector ops{Op("DecodeImage"), Op("RandomResizedCrop", {{"size", 8}})};
  const Settings settings{.batch_size = 10, .shuffle = true, .seed = 0, .threads = 3};
  Loader on_dpus(image_folder(folder.path()), {Op::on(place, ops), Op("ToTensor")}, settings);
  Loader on_cpu(image_folder(folder.path()), {ops[0], ops[1], Op("ToTensor")}, settings);
  for (int epoch = 0; epoch < 5; ++epoch) {
    auto expected = on_cpu.begin();
    for (const Batch& batch : on_dpus) {
      EXPECT_TRUE(same_bytes(batch["image"].array, (*expected)["image"].array));
      ++expected;
    }
  }
  EXPECT_EQ(on_dpus.stats()["samples"].as_int(), 350);
  return on_dpus.stats();
}

TEST(PimExecutor, GivesTheCpusBatches) {
  const Value stats = run_on(Dict{{"type", "Pim"}, {"dpus", 3}, {"simulate", true}});
  EXPECT_EQ(stats["offloaded"].as_int(), 350);
  EXPECT_GE(stats["pim_resident_hits"].as_int(), 270);
}

TEST(PimExecutor, FaultsAndADeadRankLoseNoSample) {
  const Value stats = run_on(Dict{{"type", "FailingDpus"}, {"all", false}});
  EXPECT_EQ(stats["pim_dpus"].as_int(), 3);
  EXPECT_GT(stats["offloaded"].as_int(), 300);
}

TEST(PimExecutor, WithNoDpuLeftTheCpuGoesOn) {
  const Value stats = run_on(Dict{{"type", "FailingDpus"}, {"all", true}});
  EXPECT_EQ(stats["pim_dpus"].as_int(), 0);
  EXPECT_GT(stats["fallbacks"].as_int(), 100);
}

/// Its last DPU returns `flaw` as wrong bits.
class FlawedRank final : public Rank {
 public:
  uint8_t flaw = 0;
  std::set<std::string_view> loaded;

  int size() const override { return sound_->size(); }
  void load(const Program& program) override {
    loaded.insert(program.name);
    sound_->load(program);
  }
  LaunchResult launch() override { return sound_->launch(); }
  void cancel() override { sound_->cancel(); }
  void transfer(Direction direction, const char* symbol, int64_t offset, int64_t length,
                std::span<uint8_t* const> buffers) override {
    sound_->transfer(direction, symbol, offset, length, buffers);
    if (direction == Direction::kFromDpus && buffers.back() != nullptr) buffers.back()[0] ^= flaw;
  }

 private:
  std::unique_ptr<Rank> sound_ = std::move(open_simulated_ranks(5, 1)[0]);
};

TEST(PimExecutor, TheKnownBatchRunsEveryProgramAndFindsOneFlawedDpu) {
  auto owned = std::make_unique<FlawedRank>();
  FlawedRank& rank = *owned;
  Ranks ranks;
  ranks.push_back(std::move(owned));
  Runtime runtime(std::move(ranks), {});
  check_against_the_cpu(runtime);
  EXPECT_GT(runtime.statistics().resident_hits, 0);
  for (const Program& program : all_programs()) {
    const bool is_ours = !program.name.starts_with("test_") && !program.name.starts_with("prim_");
    EXPECT_EQ(rank.loaded.contains(program.name), is_ours) << program.name;
  }

  rank.flaw = 1;
  EXPECT_THROW(check_against_the_cpu(runtime), DeviceError);
}

}  // namespace
}  // namespace feedline::test
