// The cache, read-ahead and sharing, where threads meet.

#include <atomic>
#include <thread>

#include "executors/sharing/packed_batch.h"
#include "feedline/feedline.h"
#include "support.h"

namespace feedline::test {
namespace {

using namespace std::chrono_literals;

/// Storage that is slow for as long as the test says.
class SharedBuffer final : public Source {
 public:
  int64_t size() const override { return 600; }
  Sample read(int64_t index) const override {
    ++reads;
    if (is_slow) std::this_thread::sleep_for(1ms);
    const Array values(DType::kInt64, {100});
    std::fill_n(values.data<int64_t>(), 100, index);
    return {{"values", {Kind::kArray, values}}};
  }
  bool reads_storage() const override { return true; }

  std::atomic<bool> is_slow = false;
  mutable std::atomic<int> reads = 0;
};

class Reuse : public testing::Test {
 protected:
  Reuse() { setenv("FEEDLINE_CACHE_DIR", cache_.path().c_str(), 1); }

  Loader make(Settings settings) const {
    settings.batch_size = 10;
    settings.shuffle = true;
    settings.seed = 0;
    settings.threads = 2;
    return {shelf_, {}, settings};
  }

  static void check_epoch(Loader& loader) {
    int64_t sum = 0;
    for (const Batch& batch : loader) {
      for (int64_t slot = 0; slot < 10; ++slot) {
        const int64_t index = batch["index"].array.data<int64_t>()[slot];
        ASSERT_EQ(batch["values"].array.data<int64_t>()[slot * 100 + 99], index);
        sum += index;
      }
    }
    EXPECT_EQ(sum, 599 * 600 / 2);
  }

  TemporaryFolder cache_;
  std::shared_ptr<SharedBuffer> shelf_ = std::make_shared<SharedBuffer>();
};

TEST_F(Reuse, FetchersTakeOverWhileReadsWait) {
  Loader loader = make({});
  shelf_->is_slow = true;
  check_epoch(loader);
  EXPECT_GT(loader.stats()["fetch_threads"].as_int(), 2);
  shelf_->is_slow = false;
  for (int epoch = 0; epoch < 3; ++epoch) check_epoch(loader);
  shelf_->is_slow = true;
  check_epoch(loader);
}

TEST_F(Reuse, AllAtOnceFromSeveralThreads) {
  shelf_->is_slow = true;
  const Settings settings{.cache = Cache{100'000, 100'000, {}, "shelf"}, .share = "all"};
  std::vector<Loader> loaders;
  loaders.reserve(3);
  for (int job = 0; job < 3; ++job) loaders.push_back(make(settings));
  std::vector<std::jthread> jobs;
  jobs.reserve(3);
  for (int job = 0; job < 3; ++job) {
    jobs.emplace_back([&loader = loaders[job], job] {
      for (int epoch = 0; epoch <= job; ++epoch) check_epoch(loader);
      loader.set_epoch(9);
      loader.peek();
      EXPECT_TRUE(loader.warnings().empty());
      loader.close();
    });
  }
  jobs.clear();
  EXPECT_GT(loaders[2].stats()["cache_hits"].as_int(), 0);
  EXPECT_LT(shelf_->reads, 6 * 600);
}

TEST(Packing, ADamagedBlockIsRefusedOrStaysInBounds) {
  Dice dice(0);
  AssembledBatch made{.bad_samples = {DataError(3, "a.jpg", "it is empty")}};
  made.batch.set("image", {Kind::kImage, true, random_image(dice, {20, 30}, 3), {}});
  made.batch.set("text", {Kind::kText, false, {}, {Array::from_bytes(""), Array::from_bytes("a")}});
  const Array block = pack_batch(made).block();
  const AssembledBatch copy = unpack_batch(block);
  EXPECT_TRUE(
      std::ranges::equal(copy.batch["image"].array.bytes(), made.batch["image"].array.bytes()));
  EXPECT_STREQ(copy.bad_samples.at(0).what(), "a.jpg: it is empty");

  int refused = 0;
  for (int64_t place = block.size() - 80; place < block.size(); ++place) {
    for (const uint8_t value : {0, 1, 0x7E, 0x80, 0xFF}) {
      const Array damaged = block.clone();
      damaged.data<uint8_t>()[place] = value;
      try {
        EXPECT_LE(pack_batch(unpack_batch(damaged)).block().size(), 3 * block.size());
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace feedline::test
