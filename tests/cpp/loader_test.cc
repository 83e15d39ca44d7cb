// The public C++ API, and the threads behind it.

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "feedline/feedline.h"
#include "support.h"

namespace feedline::test {
namespace {

class Numbers final : public Source {
 public:
  explicit Numbers(int64_t size) : size_(size) {}
  int64_t size() const override { return size_; }
  Sample read(int64_t index) const override {
    return {{"number", {Kind::kArray, Array::scalar(index)}}};
  }

 private:
  int64_t size_;
};

int64_t number_of(const Sample& sample) { return *sample["number"].array.data<int64_t>(); }

class Photos : public testing::Test {
 protected:
  Photos() {
    setenv("FEEDLINE_CACHE_DIR", cache_.path().c_str(), 1);
    Dice dice(0);
    for (int i = 0; i < 23; ++i) {
      folder_.write("class" + std::to_string(i % 3) + "/" + std::to_string(i) + ".jpg",
                    jpeg::encode(random_image(dice, dice.size(100), 3), random_jpeg_options(dice)));
    }
  }

  Loader make(Settings settings) const {
    settings.batch_size = 5;
    settings.shuffle = true;
    return {image_folder(folder_.path()),
            {Op("DecodeImage"), Op("RandomResizedCrop", {{"size", 20}}), Op("RandomHorizontalFlip"),
             Op("ToTensor")},
            settings};
  }

  static std::string epoch_bytes(Loader& loader) {
    std::string bytes;
    for (const Batch& batch : loader) {
      for (const auto& [name, field] : batch) {
        bytes.append(field.array.data<char>(), field.array.byte_size());
      }
    }
    return bytes;
  }

  TemporaryFolder folder_;
  TemporaryFolder cache_;
};

TEST_F(Photos, ThreadsAndPrefetchChangeNothing) {
  Loader one = make({.seed = 0, .threads = 1, .prefetch = 1});
  Loader many = make({.seed = 0, .threads = 7});
  for (int epoch = 0; epoch < 5; ++epoch) EXPECT_TRUE(epoch_bytes(one) == epoch_bytes(many));
  EXPECT_EQ(many.stats()["samples"].as_int(), 5 * 23);
}

TEST_F(Photos, SpecAndStateSurviveJson) {
  Loader first = make({.seed = 5});
  Loader::Iterator iterator = first.iterate();
  const Batch batch = iterator.next().value_or(Batch());
  EXPECT_EQ(batch["image"].array.shape(), (Shape{5, 3, 20, 20}));
  Loader second = Loader::from_spec(Value::parse(first.spec().to_json()));
  second.load_state_dict(Value::parse(first.state_dict().to_json()));
  EXPECT_TRUE(same_bytes(second.peek().value_or(Batch())["image"].array,
                         iterator.next().value_or(Batch())["image"].array));
}

TEST_F(Photos, ABadSampleFailsItsBatchAlone) {
  folder_.write("class0/0.jpg", "not an image");
  Loader loader = make({.threads = 3});
  Loader::Iterator iterator = loader.iterate();
  int good = 0;
  for (int step = 0; step < loader.size(); ++step) {
    try {
      good += iterator.next() ? 1 : 0;
    } catch (const DataError& error) {
      EXPECT_EQ(error.sample(), folder_.path() + "/class0/0.jpg");
    }
  }
  EXPECT_EQ(good, 4);
  EXPECT_EQ(loader.errors().size(), 1);
}

TEST_F(Photos, AbandonedIteratorsAndLoadersAreSafe) {
  for (int round = 0; round < 20; ++round) {
    Loader loader = make({.threads = 4});
    for (int i = 0; i < 5; ++i) EXPECT_TRUE(loader.iterate().next());
    EXPECT_EQ(loader.epoch(), 3);  // The first was only a look.
  }
}

TEST_F(Photos, LoadersWithoutASeedDiffer) {
  Loader first = make({});
  Loader second = make({});
  const std::string bytes = epoch_bytes(first);
  EXPECT_FALSE(bytes == epoch_bytes(second));
  Loader again = make({.seed = first.seed()});
  EXPECT_TRUE(bytes == epoch_bytes(again));
}

TEST_F(Photos, AStateEndsTheEpochAfterABreakButNotAfterAnException) {
  for (const bool throws : {false, true}) {
    Loader loader = make({});
    try {
      int steps = 0;
      for ([[maybe_unused]] const Batch& batch : loader) {
        if (++steps < 2) continue;
        if (throws) throw std::domain_error("stop");
        break;
      }
    } catch (const std::domain_error&) {
      EXPECT_TRUE(throws);
    }
    Loader resumed = make({});
    resumed.load_state_dict(loader.state_dict());
    EXPECT_EQ(resumed.epoch(), throws ? 0 : 1);
  }
}

TEST(Loader, ATimeoutNamesTheSampleAndLosesNoBatch) {
  std::atomic<bool> is_stuck = true;
  std::atomic<bool> has_begun = false;
  const Op wait = Op::map([&](Sample&, Random&) {
    has_begun = true;
    while (is_stuck) std::this_thread::yield();
  });
  Loader loader(std::make_shared<Numbers>(1), {wait}, {.batch_size = 1, .timeout = 0.01});
  Loader::Iterator iterator = loader.iterate();
  const auto failure = [&]() -> std::string {
    try {
      return iterator.next() ? "" : "no batch";
    } catch (const Error& error) {
      return error.what();
    }
  };
  while (!has_begun) failure();
  EXPECT_NE(failure().find("sample 0 is in Map"), std::string::npos);
  is_stuck = false;
  while (failure().find("timeout") != std::string::npos) continue;
  EXPECT_EQ(loader.stats()["samples"].as_int(), 1);
}

TEST(Loader, RefusesBadSettings) {
  const auto source = std::make_shared<Numbers>(3);
  EXPECT_THROW(Loader(source, {}, {}), ConfigError);
  EXPECT_THROW(Loader(source, {}, {.batch_size = 1, .threads = 0}), ConfigError);
  EXPECT_THROW(Loader(source, {}, {.batch_size = 1, .sampler = {{3}}}), ConfigError);
  EXPECT_THROW(Loader(nullptr, {}, {.batch_size = 1}), ConfigError);
  EXPECT_THROW(Op("Resize", {{"size", -1}}), ConfigError);
  EXPECT_THROW(Op("Rezise"), ConfigError);
}

TEST(Loader, OtherThreadsGoOnPastASlowSample) {
  // Sample 0 ends only after sample 100 has started, far beyond the usual prefetch.
  std::mutex mutex;
  std::condition_variable changed;
  bool reached = false;
  const Op wait = Op::map([&](Sample& sample, Random&) {
    std::unique_lock lock(mutex);
    reached |= number_of(sample) == 100;
    changed.notify_all();
    if (number_of(sample) != 0) return;
    if (!changed.wait_for(lock, std::chrono::minutes(1), [&] { return reached; })) {
      throw DataError("the other thread stood still");
    }
  });
  Loader loader(std::make_shared<Numbers>(200), {wait}, {.batch_size = 4, .threads = 2});
  EXPECT_NO_THROW(loader.iterate().next());
}

TEST(Loader, ThreadsMayShareAnIterator) {
  constexpr int64_t kCount = 2000;
  Loader loader(std::make_shared<Numbers>(kCount), {}, {.batch_size = 1, .threads = 2});
  Loader::Iterator iterator = loader.iterate();
  std::atomic<int64_t> sum = 0;
  const auto consume = [&] {
    while (const auto batch = iterator.next()) {
      sum += *(*batch)["number"].array.data<int64_t>();
      loader.state_dict();
    }
  };
  std::thread other(consume);
  consume();
  other.join();
  EXPECT_EQ(sum, kCount * (kCount - 1) / 2);
}

TEST(Loader, CloseWakesAThreadThatWaits) {
  Loader loader(std::make_shared<Numbers>(1 << 30), {}, {.batch_size = 64, .threads = 2});
  Loader::Iterator iterator = loader.iterate();
  iterator.next();
  std::thread closer([&] { loader.close(); });
  const auto drain = [&] {
    while (iterator.next()) continue;
  };
  EXPECT_THROW(drain(), Error);
  closer.join();
}

}  // namespace
}  // namespace feedline::test
