#include "store/cache_tier.h"

#include <thread>

#include "store/private_files.h"
#include "support.h"

namespace feedline::test {
namespace {

constexpr int kTierSamples = 2000;
constexpr int kTierBlockBytes = 1000;

Array block_of(int64_t index) {
  Array block(DType::kUint8, {kTierBlockBytes});
  std::fill_n(block.data<uint8_t>(), block.size(), index);
  return block;
}

/// Opens the files in `folder` anew, as another process would.
struct OpenTier {
  OpenTier(const TemporaryFolder& folder, int64_t budget)
      : table(open_private(folder.path() + "/table")) {
    for (size_t i = 0; i < files.size(); ++i) {
      files[i] = open_private(folder.path() + "/" + std::to_string(i));
    }
    tier = std::make_unique<CacheTier>(table, AppendFiles::descriptors_of(files), kTierSamples,
                                       budget);
  }

  // All threads add all samples, in one order.
  void fill_on(int count, std::vector<std::jthread>& threads) const {
    for (int i = 0; i < count; ++i) {
      threads.emplace_back([this] {
        for (int index = 0; index < kTierSamples; ++index) tier->add(index, 7, block_of(index));
      });
    }
  }

  int64_t samples_stored() const {
    int64_t count = 0;
    for (int index = 0; index < kTierSamples; ++index) {
      const std::optional<CacheTier::Entry> entry = tier->find(index);
      if (!entry) continue;
      const Array block = tier->read(index, *entry).value_or(Array::from_bytes(""));
      EXPECT_TRUE(std::ranges::equal(block.bytes(), block_of(index).bytes())) << index;
      ++count;
    }
    return count;
  }

  int64_t bytes() const {
    int64_t total = 0;
    for (const Descriptor& file : files) total += size_of(file);
    return total;
  }

  Descriptor table;
  std::array<Descriptor, AppendFiles::kFiles> files;
  std::unique_ptr<CacheTier> tier;
};

TEST(CacheTier, ThreadsOfSeveralProcessesStoreEachSampleAboutOnce) {
  const TemporaryFolder folder;
  const OpenTier one(folder, 1 << 30);
  const OpenTier other(folder, 1 << 30);
  {
    std::vector<std::jthread> threads;
    one.fill_on(AppendFiles::kFiles + 2, threads);
    other.fill_on(3, threads);
  }
  EXPECT_EQ(one.samples_stored(), kTierSamples);
  EXPECT_LE(one.bytes(), (kTierSamples + 20) * kTierBlockBytes);
}

TEST(CacheTier, ThreadsFillItsBudgetAndNeverExceedIt) {
  constexpr int64_t kBudget = 700'500;
  const TemporaryFolder folder;
  const OpenTier open(folder, kBudget);
  {
    std::vector<std::jthread> threads;
    open.fill_on(8, threads);
  }
  EXPECT_TRUE(open.tier->is_full());
  EXPECT_LE(open.bytes(), kBudget);
  EXPECT_GE(open.samples_stored(), 700 - 8);
  EXPECT_EQ(open.tier->problem(), "");
}

TEST(CacheTier, EachThreadWritesToAFileOfItsOwn) {
  const TemporaryFolder folder;
  const OpenTier open(folder, 1 << 30);
  for (int index = 0; index < AppendFiles::kFiles; ++index) {
    std::thread([&] { open.tier->add(index, 7, block_of(index)); }).join();
  }
  for (const Descriptor& file : open.files) EXPECT_EQ(size_of(file), kTierBlockBytes);
}

}  // namespace
}  // namespace feedline::test
